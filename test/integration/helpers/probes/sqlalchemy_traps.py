"""Walks into each trap that docs/drivers.md lists for SQLAlchemy, and prints the outcomes."""

import json

from sqlalchemy import create_engine, func, text
from sqlalchemy.orm import Session

engine = create_engine("postgresql+psycopg://")

try:
    keyword = str(func.jmsq.send("q", "x", delay_ms=5))
except TypeError:
    keyword = "TypeError"

with Session(engine) as session, session.begin():
    session.execute(text("SELECT jmsq.send('q', CAST(:body AS jsonb))"), {"body": "[1]"})

with Session(engine) as session:
    session.execute(text("SELECT jmsq.send('q', 'uncommitted')"))

binds = "body" in text("SELECT :body::jsonb").compile().params
print(json.dumps({"keyword": keyword, "binds_before_cast": binds}))
