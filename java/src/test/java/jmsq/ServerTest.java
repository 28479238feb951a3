package jmsq;

import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.zaxxer.hikari.HikariDataSource;
import jakarta.jms.Connection;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Assumptions;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.TestInstance;
import org.junit.jupiter.api.Timeout;

/**
 * A test that needs a server. Each class has a database, which is emptied for each test. After
 * each, no thread or connection of the provider's may be left.
 */
@Timeout(120)
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
public abstract class ServerTest {
  /** For what is sure to come, however busy the machine. */
  protected static final long LONG_MS = 60_000;

  /** A superuser's JDBC URL for the database postgres, with a query string. */
  private static final String SERVER = System.getenv("JMSQ_TEST_URL");

  private static final String PROVIDER_BACKENDS =
      " FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'provider'";

  protected JmsqConnectionFactory factory;
  protected Queue queue;
  protected Topic topic;
  private final String database = getClass().getSimpleName().toLowerCase(Locale.ROOT);
  private final Deque<AutoCloseable> toClose = new ArrayDeque<>();
  private java.sql.Connection admin;

  @BeforeAll
  void createDatabase() throws SQLException {
    Assumptions.assumeTrue(SERVER != null, "JMSQ_TEST_URL names no server");
    try (var server = DriverManager.getConnection(SERVER);
        var statement = server.createStatement()) {
      statement.execute("DROP DATABASE IF EXISTS " + database + " WITH (FORCE)");
      statement.execute("CREATE DATABASE " + database);
    }
    admin = DriverManager.getConnection(urlOf(database));
  }

  @AfterAll
  void disconnect() throws SQLException {
    if (admin != null) {
      admin.close();
    }
  }

  @BeforeEach
  protected void reset() throws Exception {
    sql(
        "CREATE EXTENSION IF NOT EXISTS jmsq; DROP TABLE IF EXISTS ledger; CREATE TABLE ledger (entry text)");
    sql(
        "SELECT jmsq.drop(name, true) FROM jmsq.destinations WHERE kind <> 'topic' AND NOT temporary");
    factory = new JmsqConnectionFactory(url());
    queue = () -> "work";
    topic = () -> "news";
  }

  @AfterEach
  protected void nothingIsLeft() throws Exception {
    while (!toClose.isEmpty()) {
      toClose.pop().close();
    }
    await(
        "the provider's threads to end",
        () ->
            Thread.getAllStackTraces().keySet().stream()
                .noneMatch(thread -> thread.getName().matches("jmsq-[a-z]+-\\d+")));
    await("the provider's connections to end", () -> backends("true") == 0);
  }

  protected static String urlOf(String database) {
    return SERVER.replace("/postgres?", "/" + database + "?");
  }

  protected String url() {
    return urlOf(database) + "&ApplicationName=provider";
  }

  protected <T extends AutoCloseable> T closing(T resource) {
    toClose.push(resource);
    return resource;
  }

  protected HikariDataSource pool(int size) {
    HikariDataSource pool = closing(new HikariDataSource());
    pool.setJdbcUrl(url());
    pool.setMaximumPoolSize(size);
    return pool;
  }

  protected Connection started() throws JMSException {
    Connection connection = closing(factory.createConnection());
    connection.start();
    return connection;
  }

  protected Session session(int mode) throws JMSException {
    return started().createSession(mode);
  }

  protected JMSContext context() {
    return closing(factory.createContext());
  }

  /** A JDBC connection of the application's, not in autocommit. */
  protected java.sql.Connection transaction() throws SQLException {
    java.sql.Connection jdbc = closing(DriverManager.getConnection(urlOf(database)));
    jdbc.setAutoCommit(false);
    return jdbc;
  }

  /** Runs SQL as a superuser, and gives the first column as text. */
  protected synchronized List<String> sql(String statement, Object... parameters)
      throws SQLException {
    return sql(admin, statement, parameters);
  }

  protected static List<String> sql(
      java.sql.Connection jdbc, String statement, Object... parameters) throws SQLException {
    List<String> column = new ArrayList<>();
    try (PreparedStatement prepared = jdbc.prepareStatement(statement)) {
      for (int i = 0; i < parameters.length; i++) {
        prepared.setObject(i + 1, parameters[i]);
      }
      if (prepared.execute()) {
        for (ResultSet rows = prepared.getResultSet(); rows.next(); ) {
          column.add(rows.getString(1));
        }
      }
    }
    return column;
  }

  protected String value(String statement, Object... parameters) throws SQLException {
    return sql(statement, parameters).get(0);
  }

  /** Sends texts to the queue, from SQL. */
  protected void enqueue(String... bodies) throws SQLException {
    sql("SELECT jmsq.send_batch('work', ?::text[])", (Object) bodies);
  }

  protected void enqueueNumbers(int count) throws SQLException {
    sql("SELECT jmsq.send('work', n) FROM generate_series(1, ?) n", count);
  }

  /** The bodies in a queue that are in a state of jmsq.browse. */
  protected List<String> stored(String name, String state) throws SQLException {
    return sql("SELECT body FROM jmsq.browse(?, state => ?)", name, state);
  }

  protected int backends(String condition) throws SQLException {
    return Integer.parseInt(
        value("SELECT count(*)" + PROVIDER_BACKENDS + " AND (" + condition + ")"));
  }

  protected void killBackends() throws SQLException {
    sql("SELECT pg_terminate_backend(pid, 60000)" + PROVIDER_BACKENDS);
  }

  protected static String text(Message message) {
    assertNotNull(message, "no message came");
    return assertDoesNotThrow(() -> message.getBody(String.class));
  }

  protected static <T> T next(BlockingQueue<T> arrivals) throws InterruptedException {
    T arrived = arrivals.poll(LONG_MS, TimeUnit.MILLISECONDS);
    assertNotNull(arrived, "nothing came");
    return arrived;
  }

  protected static <T> Future<T> inBackground(Callable<T> work) {
    FutureTask<T> task = new FutureTask<>(work);
    new Thread(task).start();
    return task;
  }

  protected static void await(String what, Callable<Boolean> condition) throws Exception {
    long deadline = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(LONG_MS);
    while (!condition.call()) {
      assertTrue(System.nanoTime() - deadline < 0, "timed out waiting for " + what);
      Thread.sleep(10);
    }
  }

  protected static void assertMentions(Throwable error, String... parts) {
    for (String part : parts) {
      assertTrue(error.getMessage().contains(part), error::getMessage);
    }
  }
}
