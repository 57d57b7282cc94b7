"""The interface that the crawler plays against, and the exchanges behind it."""
