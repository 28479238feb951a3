package jmsq.client;

import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import java.sql.SQLException;
import java.util.HashMap;
import java.util.Map;
import java.util.function.Supplier;
import jmsq.message.AllowList;
import jmsq.sql.Link;
import jmsq.sql.LinkPool;
import jmsq.sql.SessionSql;

/** The state behind a connection factory. Any thread may call it. */
public final class Provider {
  private final Database pooled;
  private final Database direct;
  private final Map<Credentials, Login> logins = new HashMap<>();
  private volatile boolean extensionChecked;
  private volatile String clientId;
  private volatile AllowList allowList = new AllowList(System.getProperty("jmsq.allowedClasses"));
  private volatile Supplier<java.sql.Connection> currentTransaction = () -> null;

  /** Opens a connection as a role, or for a null user, as the configured one. */
  public interface Database {
    java.sql.Connection connect(String user, String password) throws SQLException;
  }

  private record Credentials(String user, String password) {}

  /** The first source is for sends, and the second for all that needs a session of its own. */
  public Provider(Database pooled, Database direct) {
    this.pooled = pooled;
    this.direct = direct;
  }

  public void setClientId(String clientId) {
    this.clientId = clientId;
  }

  public void setAllowList(AllowList allowList) {
    this.allowList = allowList;
  }

  public void setCurrentTransaction(Supplier<java.sql.Connection> currentTransaction) {
    this.currentTransaction = currentTransaction;
  }

  /** Makes a connection, having made sure that the role can log in. */
  public JmsqConnection connect(String user, String password, Domain domain) throws JMSException {
    // Work that is meant to be done as another role cannot join the application's transaction.
    JmsqConnection connection =
        open(
            new Credentials(user, password),
            domain,
            user == null ? currentTransaction : () -> null);
    try {
      connection.onAnyLink(this::checkExtension);
      if (connection.home.clientId() != null) {
        connection.home.connect();
      }
      return connection;
    } catch (JMSException | RuntimeException e) {
      connection.close();
      throw e;
    }
  }

  public JMSContext createContext(String user, String password, int mode) {
    return Unchecked.get(
        () -> {
          JmsqSession.checkMode(mode);
          return new JmsqContext(connect(user, password, Domain.BOTH), mode);
        });
  }

  public JMSContext createContext(java.sql.Connection joined) {
    return Unchecked.get(
        () -> {
          checkExtension(new Link(joined));
          return new JmsqContext(
              open(new Credentials(null, null), Domain.BOTH, () -> joined), JmsqContext.JOINED);
        });
  }

  private Void checkExtension(Link link) throws JMSException {
    if (!extensionChecked) {
      SessionSql.checkExtension(link);
      extensionChecked = true;
    }
    return null;
  }

  private synchronized JmsqConnection open(
      Credentials credentials, Domain domain, Supplier<java.sql.Connection> transaction) {
    Login login = logins.computeIfAbsent(credentials, this::logIn);
    JmsqConnection connection = new JmsqConnection(this, login, domain, clientId, transaction);
    login.connections.add(connection);
    return connection;
  }

  private Login logIn(Credentials who) {
    LinkPool sends = new LinkPool(() -> pooled.connect(who.user, who.password));
    return new Login(
        sends,
        direct == pooled ? sends : new LinkPool(() -> direct.connect(who.user, who.password)));
  }

  AllowList allowList() {
    return allowList;
  }

  /** A login ends with its last connection, so a factory needs no closing. */
  void forget(JmsqConnection connection) {
    Login login = connection.login;
    synchronized (this) {
      if (!login.connections.remove(connection) || !login.connections.isEmpty()) {
        return;
      }
      logins.values().remove(login);
    }
    login.close();
  }
}
