"""A daemon that forecasts live streams on a microprediction exchange."""
