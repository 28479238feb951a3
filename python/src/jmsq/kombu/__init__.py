"""A Kombu transport, and so a Celery broker: jmsq://user:password@host/database

A Kombu connection is one PostgreSQL session. It receives in client mode, so its messages are its
own for as long as it lives and no longer, and it hears of new ones by LISTEN.
"""

from .transport import Transport

__all__ = ["Transport"]
