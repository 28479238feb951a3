"""Walks into each trap that docs/drivers.md lists for SQLAlchemy, and prints the outcomes."""

import json

from sqlalchemy import create_engine, func, select, text
from sqlalchemy.orm import Session

engine = create_engine("postgresql+psycopg://")

with Session(engine) as session, session.begin():
    session.execute(select(func.jmsq.send("q", "undelayed", delay_ms=3_600_000)))
    session.execute(text("SELECT jmsq.send('q', CAST(:body AS jsonb))"), {"body": "[1]"})

with Session(engine) as session:
    session.execute(text("SELECT jmsq.send('q', 'uncommitted')"))

print(json.dumps({"binds_before_cast": "body" in text("SELECT :body::jsonb").compile().params}))
