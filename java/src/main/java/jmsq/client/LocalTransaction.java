package jmsq.client;

import jakarta.jms.IllegalStateException;
import jakarta.jms.JMSException;
import jmsq.sql.Dispatch;
import jmsq.sql.Envelope;
import jmsq.sql.Errors;
import jmsq.sql.Stamp;
import jmsq.threads.Mutex;

/** A transacted session's transactions, one after the other. Any thread may call it. */
final class LocalTransaction implements Transaction {
  private final Mutex mutex = new Mutex();
  private final Holdings holdings;
  private final Outbox outbox;
  private boolean closed;

  LocalTransaction(JmsqConnection connection, Holdings holdings) {
    this.holdings = holdings;
    this.outbox = new Outbox(connection, holdings);
  }

  @Override
  public Stamp send(Dispatch how, Envelope what) throws JMSException {
    return mutex.get(
        () -> {
          checkOpen();
          return outbox.send(how, what);
        });
  }

  void commit() throws JMSException {
    mutex.run(
        () -> {
          checkOpen();
          try {
            holdings.settleDelivered(outbox::commit);
          } catch (JMSException e) {
            throw Errors.ofCommit(e);
          }
        });
  }

  void rollback() {
    mutex.run(
        () -> {
          outbox.discard();
          holdings.rollback();
        });
  }

  void close() {
    mutex.run(
        () -> {
          closed = true;
          outbox.discard();
        });
  }

  private void checkOpen() throws IllegalStateException {
    if (closed) {
      throw new IllegalStateException("The session is closed.");
    }
  }
}
