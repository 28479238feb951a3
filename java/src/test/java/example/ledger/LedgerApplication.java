package example.ledger;

import jakarta.jms.JMSConsumer;
import jakarta.jms.JMSContext;
import jakarta.jms.Topic;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.util.UUID;
import java.util.concurrent.Callable;
import java.util.concurrent.locks.LockSupport;
import jmsq.JmsqConnectionFactory;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jms.annotation.JmsListener;
import org.springframework.transaction.annotation.Transactional;

/**
 * The load for the failure tests in test_java.py. It publishes until its input ends, and consumes
 * in four ways until it is killed. The table ledger records what each part has done.
 */
@SpringBootApplication
public class LedgerApplication {
  private static final String RECORD = "INSERT INTO ledger (part, entry) VALUES (?, ?)";
  private static final Topic ENTRIES = () -> "entries";

  private static String url;
  private static JmsqConnectionFactory factory;
  private static volatile boolean publishing = true;

  private final JdbcTemplate jdbc;

  LedgerApplication(JdbcTemplate jdbc) {
    this.jdbc = jdbc;
  }

  public static void main(String[] arguments) throws Exception {
    url = System.getenv("SPRING_DATASOURCE_URL");
    factory = new JmsqConnectionFactory(url);
    listen();
    forEver(LedgerApplication::publish);
    forEver(LedgerApplication::receiveJoined);
    forEver(LedgerApplication::relay);
    SpringApplication.run(LedgerApplication.class, arguments);
    System.in.readAllBytes();
    publishing = false;
  }

  /** Exactly once, in Spring's transaction. */
  @JmsListener(destination = "spring", concurrency = "2")
  @Transactional
  public void onEntry(String entry) {
    jdbc.update(RECORD, "spring", entry);
  }

  /** At least once, with no code for recovery. It passes each entry on to a queue. */
  private static void listen() {
    JMSContext context = factory.createContext();
    context.setExceptionListener(error -> System.out.println("ExceptionListener: " + error));
    context
        .createSharedDurableConsumer(ENTRIES, "listener")
        .setMessageListener(
            message -> context.createProducer().send(context.createQueue("heard"), message));
  }

  /** Exactly once, from queue to queue, in a transacted session. */
  private static Void relay() {
    try (JMSContext context = factory.createContext(JMSContext.SESSION_TRANSACTED)) {
      JMSConsumer consumer = context.createConsumer(context.createQueue("transacted"));
      while (true) {
        context.createProducer().send(context.createQueue("relayed"), consumer.receive());
        context.commit();
      }
    }
  }

  /** Exactly once, in a JDBC transaction. */
  private static Void receiveJoined() throws SQLException {
    try (var connection = DriverManager.getConnection(url);
        JMSContext context = factory.createContext(connection)) {
      connection.setAutoCommit(false);
      JMSConsumer consumer = context.createConsumer(context.createQueue("joined"));
      while (true) {
        commit(connection, "joined", consumer.receiveBody(String.class));
      }
    }
  }

  private static Void publish() throws SQLException, InterruptedException {
    try (var connection = DriverManager.getConnection(url);
        JMSContext context = factory.createContext(connection)) {
      connection.setAutoCommit(false);
      while (publishing) {
        String entry = UUID.randomUUID().toString();
        context.createProducer().send(ENTRIES, entry);
        commit(connection, "published", entry);
        System.out.println("confirmed " + entry);
        Thread.sleep(5); // a pace that the consumers can match
      }
    }
    System.out.println("publisher stopped");
    Thread.sleep(Long.MAX_VALUE);
    return null;
  }

  private static void commit(java.sql.Connection connection, String part, String entry)
      throws SQLException {
    try (PreparedStatement insert = connection.prepareStatement(RECORD)) {
      insert.setString(1, part);
      insert.setString(2, entry);
      insert.execute();
    }
    connection.commit();
  }

  private static void forEver(Callable<Void> work) {
    new Thread(
            () -> {
              while (true) {
                try {
                  work.call();
                } catch (Exception e) {
                  System.out.println("starting again after " + e);
                  LockSupport.parkNanos(100_000_000);
                }
              }
            })
        .start();
  }
}
