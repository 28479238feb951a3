package jmsq;

import jakarta.jms.Connection;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.QueueConnection;
import jakarta.jms.QueueConnectionFactory;
import jakarta.jms.TopicConnection;
import jakarta.jms.TopicConnectionFactory;
import java.sql.DriverManager;
import java.util.Objects;
import java.util.function.Supplier;
import javax.sql.DataSource;
import jmsq.client.Domain;
import jmsq.client.Provider;
import jmsq.message.AllowList;
import jmsq.spring.SpringTransactions;

/**
 * Makes JMS connections to a PostgreSQL database that has the jmsq extension.
 *
 * <p>Any thread may call it. It needs no closing: its threads and JDBC connections end with the
 * last JMS connection. Use one factory for a database, since its connections share them.
 */
public final class JmsqConnectionFactory implements QueueConnectionFactory, TopicConnectionFactory {
  private static final boolean HAS_SPRING =
      JmsqConnectionFactory.class.getResource(
              "/org/springframework/jdbc/datasource/ConnectionHolder.class")
          != null;

  private final Provider provider;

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
    Provider.Database sends = database(pooled);
    provider = new Provider(sends, direct == pooled ? sends : database(direct));
    if (HAS_SPRING) {
      provider.setCurrentTransaction(new SpringTransactions(pooled));
    }
  }

  /** Connects through the driver, to a URL such as {@code jdbc:postgresql://host/database}. */
  public JmsqConnectionFactory(String jdbcUrl) {
    if (jdbcUrl == null || !jdbcUrl.strip().startsWith("jdbc:")) {
      throw new IllegalArgumentException(
          "jmsq needs a JDBC URL, such as jdbc:postgresql://localhost/database.");
    }
    String url = jdbcUrl.strip();
    Provider.Database database =
        (user, password) ->
            user == null
                ? DriverManager.getConnection(url)
                : DriverManager.getConnection(withoutCredentials(url), user, password);
    provider = new Provider(database, database);
  }

  private static Provider.Database database(DataSource given) {
    Objects.requireNonNull(given, "The DataSource is null.");
    DataSource source = HAS_SPRING ? SpringTransactions.unproxied(given) : given;
    return (user, password) ->
        user == null ? source.getConnection() : source.getConnection(user, password);
  }

  /** The driver would let those in the URL override the caller's. */
  private static String withoutCredentials(String url) {
    return url.replaceAll("(?<=[?&])(user|password)=[^&]*&?", "");
  }

  /** Gives later connections a client id, or for null, none. Only one at a time can have an id. */
  public void setClientID(String id) {
    provider.setClientId(id == null || id.isEmpty() ? null : id);
  }

  /**
   * Names the classes that a received ObjectMessage may hold, beside the JDK's values and
   * collections. The default is the system property {@code jmsq.allowedClasses}.
   *
   * @param patterns as for {@link java.io.ObjectInputFilter.Config#createFilter}, such as {@code
   *     com.example.orders.*;com.example.Money}
   */
  public void setAllowedClasses(String patterns) {
    provider.setAllowList(new AllowList(patterns));
  }

  /**
   * Lets a transaction manager other than Spring's take in the sends and receives of later
   * connections.
   *
   * @param current gives the JDBC connection of the calling thread's transaction, or null
   */
  public void setCurrentTransaction(Supplier<java.sql.Connection> current) {
    provider.setCurrentTransaction(Objects.requireNonNull(current));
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
