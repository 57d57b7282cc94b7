"""Connects the watcher to the log, the receivers of alerts and the state folder."""

import structlog

from crawler.config import Config
from crawler.runtime.clock import Clock
from crawler.service.health import HealthMonitor
from crawler.service.process import ServiceProcess
from crawler.watch.alerts import Alert
from crawler.watch.notifier import Notifier
from crawler.watch.posting import post
from crawler.watch.recorder import WatchRecorder
from crawler.watch.watcher import Watcher

log = structlog.get_logger()


def start_watching(process: ServiceProcess, watcher: Watcher, clock: Clock, health: HealthMonitor) -> None:
    notifier = Notifier(watcher.alerts, post, clock, process.database, process.events)

    def adopt(config: Config) -> None:
        notifier.adopt(config.watch.notify)

    adopt(process.config)
    process.on_reload.append(adopt)
    process.stack.push_async_callback(notifier.stop)
    health.checks.append(notifier.trouble)
    watcher.alerts.on_change.append(_log_change)
    process.jobs += [notifier.job(), WatchRecorder(watcher, clock, process.database).job()]


def _log_change(alert: Alert) -> None:
    fields = {"stream": alert.stream, "kind": alert.kind, "id": alert.id}
    if alert.ended is None:
        log.warning("alert_firing", **fields, summary=alert.summary, labels=alert.labels)
    else:
        log.info("alert_resolved", **fields, outcome=alert.outcome, seconds=round(alert.ended - alert.started))
