package example.ledger;

import jakarta.jms.JMSConsumer;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.Topic;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.Callable;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Stream;
import jmsq.JmsqConnectionFactory;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jms.annotation.JmsListener;
import org.springframework.transaction.annotation.Transactional;

/**
 * The load for the failure tests in test_java.py. It publishes until its input ends, and consumes
 * in five ways until it is killed. The table ledger records what each part has done.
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
    skim();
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

  /** At least once, with its acknowledgements in batches. */
  private static void skim() {
    JMSContext context = factory.createContext(JMSContext.DUPS_OK_ACKNOWLEDGE);
    context
        .createConsumer(context.createQueue("dups_ok"))
        .setMessageListener(message -> print("skimmed", message));
  }

  /** With the transaction that took it, which is the same for those that were prefetched. */
  private static void print(String part, Message message) {
    try {
      String taker = message.getStringProperty("JMSXConsumerTXID");
      System.out.println(part + " " + message.getBody(String.class) + " " + taker);
    } catch (JMSException e) {
      throw new IllegalStateException(e);
    }
  }

  /** Exactly once, from queue to queue, in transactions that end amid what is prefetched. */
  private static Void relay() {
    try (JMSContext context = factory.createContext(JMSContext.SESSION_TRANSACTED)) {
      JMSConsumer consumer = context.createConsumer(context.createQueue("transacted"));
      while (true) {
        Message message = consumer.receive();
        for (int left = 6;
            message != null;
            message = left-- > 0 ? consumer.receiveNoWait() : null) {
          context.createProducer().send(context.createQueue("relayed"), message);
          print("relayed", message);
        }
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
        record(connection, "joined", consumer.receiveBody(String.class));
        connection.commit();
      }
    }
  }

  private static Void publish() throws SQLException, InterruptedException {
    try (var connection = DriverManager.getConnection(url);
        JMSContext context = factory.createContext(connection)) {
      connection.setAutoCommit(false);
      while (publishing) {
        List<String> burst =
            Stream.generate(UUID::randomUUID).limit(20).map(UUID::toString).toList();
        for (String entry : burst) {
          context.createProducer().send(ENTRIES, entry);
          record(connection, "published", entry);
        }
        connection.commit();
        burst.forEach(entry -> System.out.println("confirmed " + entry));
        Thread.sleep(200); // a pace that the consumers can match
      }
    }
    System.out.println("publisher stopped");
    Thread.sleep(Long.MAX_VALUE);
    return null;
  }

  private static void record(java.sql.Connection connection, String part, String entry)
      throws SQLException {
    try (PreparedStatement insert = connection.prepareStatement(RECORD)) {
      insert.setString(1, part);
      insert.setString(2, entry);
      insert.execute();
    }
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
