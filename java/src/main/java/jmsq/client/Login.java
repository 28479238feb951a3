package jmsq.client;

import jakarta.jms.JMSException;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import jmsq.sql.LinkPool;

/** What the connections of one factory and role share. Any thread may call it. */
final class Login implements Notifier.Observer {
  /** For single statements and transactions. */
  final LinkPool sends;

  /** For backends that hold something between transactions. It may be the same pool. */
  final LinkPool sessions;

  final Notifier notifier;
  final Set<JmsqConnection> connections = ConcurrentHashMap.newKeySet();

  Login(LinkPool sends, LinkPool sessions) {
    this.sends = sends;
    this.sessions = sessions;
    this.notifier = new Notifier(sessions, this);
  }

  @Override
  public void serverAnswers() {
    sends.trim();
    sessions.trim();
    connections.forEach(JmsqConnection::checkHealth);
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
