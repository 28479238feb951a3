package jmsq.client;

import jakarta.jms.ConnectionConsumer;
import jakarta.jms.IllegalStateException;
import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.ServerSession;
import jakarta.jms.ServerSessionPool;
import java.lang.System.Logger.Level;
import java.util.List;
import jmsq.threads.Threads;

/**
 * Feeds an application server's sessions. Its thread waits as a consumer does, but each message is
 * taken by the session that is to handle it. So a group is with one session at a time, and none is
 * taken while all are busy.
 */
final class JmsqConnectionConsumer implements ConnectionConsumer {
  private final JmsqSession waiting;
  private final JmsqMessageConsumer consumer;
  private final ServerSessionPool pool;

  /** Makes a consumer of the kind that is wanted. */
  interface Opener {
    MessageConsumer open(JmsqSession session) throws JMSException;
  }

  private JmsqConnectionConsumer(
      JmsqSession waiting, JmsqMessageConsumer consumer, ServerSessionPool pool) {
    this.waiting = waiting;
    this.consumer = consumer;
    this.pool = pool;
  }

  /** The session becomes its own, and only waits. */
  static ConnectionConsumer start(JmsqSession session, Opener opener, ServerSessionPool pool)
      throws JMSException {
    try {
      JmsqMessageConsumer consumer = (JmsqMessageConsumer) opener.open(session);
      if (pool == null) {
        throw new JMSException("A ConnectionConsumer needs a ServerSessionPool.");
      }
      JmsqConnectionConsumer made = new JmsqConnectionConsumer(session, consumer, pool);
      Threads.create("feeder", true, made::run).start();
      return made;
    } catch (JMSException e) {
      session.close();
      throw e;
    }
  }

  @Override
  public ServerSessionPool getServerSessionPool() throws JMSException {
    waiting.checkOpen();
    return pool;
  }

  @Override
  public void close() throws JMSException {
    waiting.close();
  }

  private void run() {
    while (true) {
      long wakeups = waiting.wakeup.count();
      if (consumer.isClosing()) {
        return;
      }
      try {
        if (!waiting.gate.isOpen() || !consumer.poller.shouldLook(false, false) || !feed()) {
          waiting.sleep(List.of(consumer), wakeups, Long.MAX_VALUE);
        }
      } catch (InterruptedException e) {
        Threads.LOG.log(Level.DEBUG, "A ConnectionConsumer's thread ends only with it", e);
      } catch (JMSException | RuntimeException e) {
        if (!consumer.isClosing()) {
          consumer.failed(e);
        }
      }
    }
  }

  /** A session is started even if there was no message, since only that returns it to its pool. */
  private boolean feed() throws JMSException {
    consumer.poller.passOn(); // the pool may keep it waiting
    ServerSession server = pool.getServerSession();
    JmsqSession session = null;
    try {
      session = sessionOf(server);
      return load(session);
    } finally {
      start(server, session);
    }
  }

  private JmsqSession sessionOf(ServerSession server) throws JMSException {
    if (server.getSession() instanceof JmsqSession session
        && (session.connection == waiting.connection || !consumer.feed.source.isTracked())) {
      return session;
    }
    throw new IllegalStateException(
        "The ServerSessionPool must give sessions of the ConnectionConsumer's connection.");
  }

  private static void start(ServerSession server, JmsqSession session) throws JMSException {
    try {
      server.start();
    } catch (JMSException | RuntimeException e) {
      if (session != null) {
        session.sessionListener.unload();
      }
      throw e;
    }
  }

  private boolean load(JmsqSession session) throws JMSException {
    if (!waiting.gate.enter(consumer)) {
      return false;
    }
    try {
      boolean found = session.sessionListener.load(consumer);
      waiting.connection.recoverFromOutage();
      consumer.poller.looked(found);
      return found;
    } finally {
      waiting.gate.leave(consumer);
    }
  }
}
