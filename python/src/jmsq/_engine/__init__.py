"""What runs behind Worker.run.

The engine is an event loop in a thread of its own, so no job can hold up a heartbeat. It has three
connections, whatever the concurrency: one waits for messages and one takes them (intake.py), and
one settles them and extends their leases (settler.py). None keeps anything in its session.

A Feed holds one consumer's jobs from the receive until the outcome has committed, and decides how
many to take. A runner calls the function: in threads, or in tasks of the application's event loop.
Jobs reach it and come back through two thread-safe queues. All else belongs to the engine's thread.
"""

from .engine import Engine

__all__ = ["Engine"]
