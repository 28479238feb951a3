package jmsq;

import jakarta.jms.Connection;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.QueueConnection;
import jakarta.jms.QueueConnectionFactory;
import jakarta.jms.TopicConnection;
import jakarta.jms.TopicConnectionFactory;
import java.io.IOException;
import java.io.NotSerializableException;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.io.Serializable;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.function.Supplier;
import javax.naming.NamingException;
import javax.naming.Reference;
import javax.naming.Referenceable;
import javax.sql.DataSource;
import jmsq.client.Domain;
import jmsq.client.Provider;
import jmsq.client.Settings;
import jmsq.jndi.JmsqObjectFactory;
import jmsq.spring.SpringTransactions;
import jmsq.sql.Database;

/**
 * Makes JMS connections to a PostgreSQL database that has the jmsq extension.
 *
 * <p>Any thread may call it. It needs no closing: its threads and JDBC connections end with the
 * last JMS connection. Use one factory for a database, since its connections share them. A setter
 * applies to later connections.
 *
 * <p>One that has a URL can be serialised and bound in JNDI, with its password.
 */
public sealed class JmsqConnectionFactory
    implements QueueConnectionFactory, TopicConnectionFactory, Serializable, Referenceable
    permits JmsqXAConnectionFactory {
  private static final long serialVersionUID = 1;
  private static final int SHORTEST_SILENCE_MS = 1000;
  private static final int MAX_PREFETCH = 10_000;
  private static final String ONLY_WITH_URL =
      "A factory that has a DataSource cannot be stored. Give it a URL instead.";
  private static final boolean HAS_SPRING =
      JmsqConnectionFactory.class.getResource(
              "/org/springframework/jdbc/datasource/ConnectionHolder.class")
          != null;

  private final Settings settings = new Settings();
  private final boolean hasDataSource;
  transient Provider provider;

  /** Makes a factory that is to get its URL from {@link #setUrl}. */
  public JmsqConnectionFactory() {
    hasDataSource = false;
    provider = throughDriver(settings);
  }

  /** Connects through the driver, to a URL such as {@code jdbc:postgresql://host/database}. */
  public JmsqConnectionFactory(String jdbcUrl) {
    this();
    settings.url = checked(jdbcUrl);
  }

  /**
   * Takes all its JDBC connections from one source, which may be a pool. While Spring has a
   * transaction on that source, the thread's sends and receives are part of it.
   */
  public JmsqConnectionFactory(DataSource source) {
    this(source, source);
  }

  /**
   * Takes connections from two sources for the same database, so that consumers cannot use up the
   * application's pool.
   *
   * @param pooled for sends; it may lead through a pooler in transaction mode
   * @param direct for listening, for holding messages, and for client ids, subscriptions and
   *     temporary destinations; it must give real sessions
   */
  public JmsqConnectionFactory(DataSource pooled, DataSource direct) {
    Database sends = database(pooled);
    hasDataSource = true;
    provider = new Provider(settings, sends, direct == pooled ? sends : database(direct));
    if (HAS_SPRING) {
      provider.setThreadTransactions(SpringTransactions.on(pooled));
    }
  }

  private static Provider throughDriver(Settings settings) {
    Database database = new Database(settings::connect);
    return new Provider(settings, database, database);
  }

  private static Database database(DataSource given) {
    Objects.requireNonNull(given, "The DataSource is null.");
    DataSource source = HAS_SPRING ? SpringTransactions.unproxied(given) : given;
    return new Database(
        (user, password) ->
            user == null ? source.getConnection() : source.getConnection(user, password));
  }

  private static String checked(String jdbcUrl) {
    if (jdbcUrl == null || !jdbcUrl.strip().startsWith("jdbc:")) {
      throw new IllegalArgumentException(
          "jmsq needs a JDBC URL, such as jdbc:postgresql://localhost/database.");
    }
    return jdbcUrl.strip();
  }

  private static String orNull(String text) {
    return text == null || text.isEmpty() ? null : text;
  }

  public String getUrl() {
    return settings.url;
  }

  /** Names the database, before the first connection. */
  public void setUrl(String jdbcUrl) {
    if (hasDataSource || provider.hasConnected() && !checked(jdbcUrl).equals(settings.url)) {
      throw new IllegalStateException("This factory has its database. Make another for that URL.");
    }
    settings.url = checked(jdbcUrl);
  }

  public String getUser() {
    return settings.user;
  }

  /** Names the role of a connection that is made with none. It overrides the one in the URL. */
  public void setUser(String user) {
    settings.user = orNull(user);
  }

  public String getPassword() {
    return settings.password;
  }

  public void setPassword(String password) {
    settings.password = password;
  }

  public String getClientID() {
    return settings.clientId;
  }

  /** Gives connections a client id, or for null, none. Only one at a time can have an id. */
  public void setClientID(String id) {
    settings.clientId = orNull(id);
  }

  public String getAllowedClasses() {
    return settings.allowedClasses;
  }

  /**
   * Names the classes that a received ObjectMessage may hold, beside the JDK's values and
   * collections. The default is the system property {@code jmsq.allowedClasses}.
   *
   * @param patterns as for {@link java.io.ObjectInputFilter.Config#createFilter}, such as {@code
   *     com.example.orders.*;com.example.Money}
   */
  public void setAllowedClasses(String patterns) {
    provider.setAllowedClasses(patterns);
  }

  public int getPrefetch() {
    return settings.prefetch;
  }

  /**
   * Sets the most messages that a quick consumer takes at once, or with 0 has it take none ahead of
   * time. The default is the system property {@code jmsq.prefetch}, or else 4,000.
   */
  public void setPrefetch(int messages) {
    if (messages < 0 || messages > MAX_PREFETCH) {
      throw new IllegalArgumentException(
          "A prefetch of "
              + messages
              + " is out of range. Use 0 for none, or up to "
              + MAX_PREFETCH
              + ".");
    }
    settings.prefetch = messages;
  }

  public int getSilenceLimitMs() {
    return settings.silenceLimitMs;
  }

  /**
   * Sets how long the provider waits for an answer, and how long the server keeps what a silent
   * process holds. The default is 40 seconds. Set it before the first connection.
   */
  public void setSilenceLimitMs(int ms) {
    if (ms < SHORTEST_SILENCE_MS) {
      throw new IllegalArgumentException(
          "A silence limit of "
              + ms
              + " ms is too short. Use "
              + SHORTEST_SILENCE_MS
              + " or more.");
    }
    settings.silenceLimitMs = ms;
  }

  /**
   * Lets a transaction manager other than Spring's take in sends and receives.
   *
   * @param current gives the JDBC connection of the calling thread's transaction, or null
   */
  public void setCurrentTransaction(Supplier<java.sql.Connection> current) {
    provider.setThreadTransactions(Objects.requireNonNull(current)::get);
  }

  @Override
  public Reference getReference() throws NamingException {
    if (hasDataSource) {
      throw new NamingException(ONLY_WITH_URL);
    }
    Map<String, String> properties = new HashMap<>();
    properties.put("url", settings.url);
    properties.put("user", settings.user);
    properties.put("password", settings.password);
    properties.put("clientID", settings.clientId);
    properties.put("allowedClasses", settings.allowedClasses);
    properties.put("prefetch", Integer.toString(settings.prefetch));
    properties.put("silenceLimitMs", Integer.toString(settings.silenceLimitMs));
    return JmsqObjectFactory.referenceTo(this, properties);
  }

  private void writeObject(ObjectOutputStream out) throws IOException {
    if (hasDataSource) {
      throw new NotSerializableException(ONLY_WITH_URL);
    }
    out.defaultWriteObject();
  }

  private void readObject(ObjectInputStream in) throws IOException, ClassNotFoundException {
    in.defaultReadObject();
    provider = throughDriver(settings);
  }

  /**
   * Makes a context that sends and receives inside the transactions of a JDBC connection to the
   * same database. The caller commits, rolls back and closes that connection.
   */
  public JMSContext createContext(java.sql.Connection joined) {
    return provider.createContext(Objects.requireNonNull(joined, "The JDBC connection is null."));
  }

  @Override
  public JMSContext createContext() {
    return createContext(JMSContext.AUTO_ACKNOWLEDGE);
  }

  @Override
  public JMSContext createContext(int mode) {
    return createContext(null, null, mode);
  }

  @Override
  public JMSContext createContext(String user, String password) {
    return createContext(user, password, JMSContext.AUTO_ACKNOWLEDGE);
  }

  @Override
  public JMSContext createContext(String user, String password, int mode) {
    return provider.createContext(user, password, mode);
  }

  @Override
  public Connection createConnection() throws JMSException {
    return createConnection(null, null);
  }

  @Override
  public Connection createConnection(String user, String password) throws JMSException {
    return provider.connect(user, password, Domain.BOTH);
  }

  @Override
  public QueueConnection createQueueConnection() throws JMSException {
    return createQueueConnection(null, null);
  }

  @Override
  public QueueConnection createQueueConnection(String user, String password) throws JMSException {
    return provider.connect(user, password, Domain.QUEUES);
  }

  @Override
  public TopicConnection createTopicConnection() throws JMSException {
    return createTopicConnection(null, null);
  }

  @Override
  public TopicConnection createTopicConnection(String user, String password) throws JMSException {
    return provider.connect(user, password, Domain.TOPICS);
  }
}
