package jmsq.client;

import jakarta.jms.IllegalStateException;
import jakarta.jms.JMSException;
import java.lang.System.Logger.Level;
import java.util.List;
import jmsq.message.Receipt;
import jmsq.sql.Link;
import jmsq.sql.MessageSql;
import jmsq.threads.Threads;

/** Ties a received message to its session. */
record SessionReceipt(JmsqSession session, Delivery delivery) implements Receipt {
  @Override
  public void acknowledge() throws JMSException {
    session.acknowledge();
  }

  @Override
  public void unreadable(String reason) {
    try {
      if (session.acknowledgesAutomatically()) {
        session.holdings.reject(delivery, reason);
      }
    } catch (JMSException e) {
      Threads.LOG.log(Level.WARNING, "Could not reject a message, which will come again", e);
    }
  }

  @Override
  public boolean delegate() throws JMSException {
    return session.connection.links.joined() != null && session.holdings.delegate(delivery);
  }

  @Override
  public void acknowledgeInTransaction() throws JMSException {
    Link joined = session.connection.links.joined();
    if (joined == null) {
      throw new IllegalStateException("This thread has no transaction on jmsq's DataSource.");
    }
    MessageSql.ack(joined, Delivery.receipts(List.of(delivery)), false);
  }

  @Override
  public void resolve(Outcome outcome) {
    switch (outcome) {
      case COMMITTED -> session.holdings.forget(List.of(delivery));
      case FAILED -> session.holdings.fail(List.of(delivery));
      default -> session.holdings.undelegate(delivery);
    }
  }
}
