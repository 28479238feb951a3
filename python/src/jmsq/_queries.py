"""Queries that the command and the console share."""

# diagnose speaks only of what waits, and a queue whose messages have all failed is empty.
DEAD_LETTERS_OF = """
    SELECT name AS queue, ready + delayed AS letters,
           (SELECT last_error FROM jmsq.handlers WHERE destination = %(name)s) AS handler_error
      FROM jmsq.stats
     WHERE name = (SELECT dead_letter_queue FROM jmsq.destinations WHERE name = %(name)s)
       AND ready + delayed > 0"""
