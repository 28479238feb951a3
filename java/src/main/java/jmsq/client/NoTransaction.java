package jmsq.client;

import jakarta.jms.JMSException;
import jmsq.sql.Dispatch;
import jmsq.sql.Envelope;
import jmsq.sql.SendSql;
import jmsq.sql.Stamp;

/** Each send commits by itself, and the session's mode says what settles a message. */
record NoTransaction(Holdings holdings) implements Transaction {
  @Override
  public Stamp send(Dispatch how, Envelope what) throws JMSException {
    return holdings.onSpareLink(link -> SendSql.send(link, how, what));
  }
}
