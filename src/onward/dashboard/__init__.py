"""The web dashboard, an ASGI app. It needs `pip install 'onward[dashboard]'`."""

from onward.dashboard.application import Dashboard
from onward.dashboard.guards import loopback_only

__all__ = ["Dashboard", "loopback_only"]
