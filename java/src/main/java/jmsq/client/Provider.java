package jmsq.client;

import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.XAJMSContext;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Function;
import jmsq.message.AllowList;
import jmsq.sql.Database;
import jmsq.sql.Link;
import jmsq.sql.LinkPool;
import jmsq.sql.SessionSql;

/** The state behind a connection factory. Any thread may call it. */
public final class Provider {
  final Settings settings;

  /** The XA branches that have begun and are not finished, by their ids on the server. */
  final Map<String, XaBranch> branches = new ConcurrentHashMap<>();

  private final Database pooled;
  private final Database direct;
  private final Map<Credentials, Login> logins = new HashMap<>();
  private volatile boolean extensionChecked;
  private volatile AllowList allowList;
  private volatile ThreadTransactions application = ThreadTransactions.NONE;

  private record Credentials(String user, String password) {}

  /** The first source is for sends, and the second for all that needs a session of its own. */
  public Provider(Settings settings, Database pooled, Database direct) {
    this.settings = settings;
    this.pooled = pooled;
    this.direct = direct;
    setAllowedClasses(settings.allowedClasses);
  }

  /** Null stands for the system property. */
  public void setAllowedClasses(String patterns) {
    allowList =
        new AllowList(patterns != null ? patterns : System.getProperty("jmsq.allowedClasses"));
    settings.allowedClasses = patterns;
  }

  public void setThreadTransactions(ThreadTransactions transactions) {
    application = transactions;
  }

  /** Makes a connection, having made sure that the role can log in. */
  public JmsqConnection connect(String user, String password, Domain domain) throws JMSException {
    // Work that is meant to be done as another role cannot join the application's transaction.
    ThreadTransactions transactions =
        user == null && settings.user == null ? application : ThreadTransactions.NONE;
    return checked(
        open(user, password, login -> new JmsqConnection(this, login, domain, transactions)));
  }

  public JmsqXAConnection connectXa(String user, String password, Domain domain)
      throws JMSException {
    return checked(open(user, password, login -> new JmsqXAConnection(this, login, domain)));
  }

  public JMSContext createContext(String user, String password, int mode) {
    return Unchecked.get(
        () -> {
          JmsqSession.checkMode(mode);
          return new JmsqContext(connect(user, password, Domain.BOTH), mode);
        });
  }

  public XAJMSContext createXaContext(String user, String password) {
    return Unchecked.get(() -> new JmsqXAContext(connectXa(user, password, Domain.BOTH)));
  }

  public JMSContext createContext(java.sql.Connection joined) {
    return Unchecked.get(
        () -> {
          checkExtension(pooled.link(joined));
          return new JmsqContext(
              open(null, null, login -> new JmsqConnection(this, login, Domain.BOTH, () -> joined)),
              JmsqContext.JOINED);
        });
  }

  public boolean hasConnected() {
    return extensionChecked;
  }

  private <T extends JmsqConnection> T checked(T connection) throws JMSException {
    try {
      connection.links.read(this::checkExtension);
      if (connection.owner.clientId() != null) {
        connection.owner.connect();
      }
      return connection;
    } catch (JMSException | RuntimeException e) {
      connection.close();
      throw e;
    }
  }

  private Void checkExtension(Link link) throws JMSException {
    if (!extensionChecked) {
      SessionSql.checkExtension(link);
      extensionChecked = true;
    }
    return null;
  }

  private synchronized <T extends JmsqConnection> T open(
      String user, String password, Function<Login, T> make) {
    Credentials who =
        user != null
            ? new Credentials(user, password)
            : new Credentials(settings.user, settings.password);
    Login login = logins.computeIfAbsent(who, this::logIn);
    T connection = make.apply(login);
    login.connections.add(connection);
    return connection;
  }

  private Login logIn(Credentials who) {
    int limit = settings.silenceLimitMs;
    LinkPool sends = new LinkPool(pooled, who.user, who.password, limit);
    return new Login(
        who.user,
        sends,
        direct == pooled ? sends : new LinkPool(direct, who.user, who.password, limit));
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
