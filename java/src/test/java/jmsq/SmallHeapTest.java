package jmsq;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import jakarta.jms.JMSConsumer;
import jakarta.jms.JMSContext;
import jakarta.jms.ResourceAllocationRuntimeException;
import java.io.File;
import java.lang.ProcessBuilder.Redirect;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.util.List;
import org.junit.jupiter.api.Test;

/** A message that does not fit the heap is neither lost nor stuck, and stops no consumer. */
class SmallHeapTest extends ServerTest {
  private static final List<String> QUEUES = List.of("listened", "transacted", "joined");

  @Test
  void itBecomesADeadLetter() throws Exception {
    for (String name : QUEUES) {
      sql("SELECT jmsq.configure(?, max_deliveries => 1)", name);
      // The first is too much for the driver, and the second only once it is unpacked.
      sql("SELECT jmsq.send(?, repeat('x', 40000000))", name);
      sql("SELECT jmsq.send(?, '[' || repeat('1,', 500000) || '1]', body_type => 'stream')", name);
      sql("SELECT jmsq.send(?, 'small')", name);
    }
    Process jvm =
        new ProcessBuilder(
                new File(System.getProperty("java.home"), "bin/java").getPath(),
                "-Xmx24m",
                "-XX:+UseSerialGC",
                "-XX:TieredStopAtLevel=1",
                "-cp",
                System.getProperty("java.class.path"),
                Consumers.class.getName(),
                url())
            .redirectError(Redirect.INHERIT)
            .start();
    closing(jvm::destroyForcibly);
    for (String name : QUEUES) {
      await(
          "the dead letters of " + name,
          () ->
              value("SELECT count(*) FROM jmsq.browse(?)", name + ".DLQ").equals("2")
                  && stored(name, "all").isEmpty());
    }
    jvm.getOutputStream().close();
    assertEquals(0, jvm.waitFor());
  }

  /** Keeps its connections until its input ends, since their end would free any message. */
  static final class Consumers {
    private Consumers() {}

    public static void main(String[] args) throws Exception {
      var factory = new JmsqConnectionFactory(args[0]);
      try (JMSContext transacted = factory.createContext(JMSContext.SESSION_TRANSACTED);
          JMSContext listening = factory.createContext()) {
        JMSConsumer consumer = transacted.createConsumer(transacted.createQueue("transacted"));
        for (int i = 0; i < 2; i++) {
          receiveTooMuch(consumer);
          transacted.commit();
        }
        assertEquals("small", consumer.receiveBody(String.class));
        transacted.commit();

        for (int i = 0; i < 3; i++) {
          try (var jdbc = DriverManager.getConnection(args[0]);
              JMSContext joined = factory.createContext(jdbc)) {
            jdbc.setAutoCommit(false);
            consumer = joined.createConsumer(joined.createQueue("joined"));
            if (i < 2) {
              receiveTooMuch(consumer);
              assertThrows(SQLException.class, jdbc::commit);
            } else {
              assertEquals("small", consumer.receiveBody(String.class));
              jdbc.commit();
            }
          }
        }

        listening.setExceptionListener(error -> {});
        listening.createConsumer(listening.createQueue("listened")).setMessageListener(m -> {});
        System.in.readAllBytes();
      }
    }

    private static void receiveTooMuch(JMSConsumer consumer) {
      assertMentions(
          assertThrows(ResourceAllocationRuntimeException.class, consumer::receive), "-Xmx");
    }
  }
}
