# An Alertmanager that only lists its alerts. Add your e-mail, chat or pager to the receiver.
route:
  receiver: default
  group_by: [alertname, feed]

receivers:
  - name: default
