package jmsq.client;

import jakarta.jms.JMSException;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import jmsq.sql.LinkPool;

/** What the connections of one factory and role share. Any thread may call it. */
final class Login implements Notifier.Observer {
  final String user;

  /** For single statements and transactions. */
  final LinkPool sends;

  /** For backends that hold something between transactions. It may be the same pool. */
  final LinkPool sessions;

  final Notifier notifier;
  final IdReserve ids = new IdReserve();
  final Set<JmsqConnection> connections = ConcurrentHashMap.newKeySet();

  /** Those that may have messages that were taken ahead of time. */
  final Set<Holdings> prefetchers = ConcurrentHashMap.newKeySet();

  Login(String user, LinkPool sends, LinkPool sessions) {
    this.user = user;
    this.sends = sends;
    this.sessions = sessions;
    this.notifier = new Notifier(sessions, this);
  }

  /** Has consumers give back what they have taken ahead from a queue. Says whether any did. */
  boolean recall(String queue) {
    boolean any = false;
    for (Holdings holdings : prefetchers) {
      any |= holdings.returnAheadIfIdle(queue);
    }
    return any;
  }

  @Override
  public void serverAnswers() {
    connections.forEach(JmsqConnection::checkHealthSoon);
  }

  @Override
  public void serverLost(JMSException error) {
    connections.forEach(connection -> connection.reportOutage(error));
  }

  void close() {
    notifier.close();
    sends.close();
    sessions.close();
  }
}
