package jmsq;

import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.LinkedBlockingQueue;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Messages that a quick consumer takes ahead of time. */
class PrefetchTest extends ServerTest {
  private static final int BACKLOG = 3000;
  private static final String MARKED =
      "SELECT body FROM jmsq.browse('work', state => 'all') WHERE delivery_count > 0";

  private int received;

  private MessageConsumer consumerOfBacklog(Session session) throws Exception {
    received = 0;
    enqueueNumbers(BACKLOG);
    return session.createConsumer(queue);
  }

  /** The most that one receive has taken, as far as the messages that were handed over show it. */
  private static int largestBatch(MessageConsumer consumer, int messages, Callable<?> afterEach)
      throws Exception {
    Map<String, Integer> batches = new ConcurrentHashMap<>();
    for (int i = 0; i < messages; i++) {
      Message message = consumer.receive(LONG_MS);
      batches.merge(message.getStringProperty("JMSXConsumerTXID"), 1, Integer::sum);
      afterEach.call();
    }
    return Collections.max(batches.values());
  }

  /** Receives in order until it has seen the second message of a batch. */
  private void receiveIntoBatch(MessageConsumer consumer) throws JMSException {
    String last = "";
    while (true) {
      Message message = consumer.receiveNoWait();
      assertEquals(Integer.toString(++received), text(message));
      assertFalse(message.getJMSRedelivered());
      if (last.equals(message.getStringProperty("JMSXConsumerTXID"))) {
        return;
      }
      last = message.getStringProperty("JMSXConsumerTXID");
    }
  }

  @Test
  void aQuickConsumerTakesManyAndASlowOneNone() throws Exception {
    MessageConsumer consumer = consumerOfBacklog(session(Session.CLIENT_ACKNOWLEDGE));
    assertTrue(largestBatch(consumer, 2000, () -> null) > 30);
    consumer.close();
    Callable<?> slowWork = () -> sql("SELECT pg_sleep(0.01)");
    MessageConsumer slow = session(Session.CLIENT_ACKNOWLEDGE).createConsumer(queue);
    assertEquals(1, largestBatch(slow, 20, slowWork));
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "max_in_flight => 1000",
        "rate => 100000",
        "tenant_property => 't'",
        "last_value_property => 'k'",
        "max_deliveries => 1"
      })
  void noneIsTakenAheadWhereAQueueHasRulesThatItWouldHarm(String setting) throws Exception {
    sql("SELECT jmsq.configure('work', " + setting + ")");
    enqueueNumbers(60);
    MessageConsumer consumer = session(Session.CLIENT_ACKNOWLEDGE).createConsumer(queue);
    assertEquals(1, largestBatch(consumer, 60, () -> null));
  }

  @Test
  void itCanBeTurnedOff() throws Exception {
    factory.setPrefetch(0);
    MessageConsumer consumer = consumerOfBacklog(session(Session.CLIENT_ACKNOWLEDGE));
    assertEquals(1, largestBatch(consumer, 60, () -> null));
    assertThrows(IllegalArgumentException.class, () -> factory.setPrefetch(-1));
  }

  @Test
  void largeBodiesAfterSmallOnesComeFewAtATime() throws Exception {
    MessageConsumer consumer = consumerOfBacklog(session(Session.CLIENT_ACKNOWLEDGE));
    sql("SELECT jmsq.send('work', repeat('x', 400000)) FROM generate_series(1, 30)");
    largestBatch(consumer, BACKLOG, () -> null);
    assertTrue(largestBatch(consumer, 30, () -> null) <= 3);
  }

  @ParameterizedTest
  @CsvSource({"1, stop", "1, consumer", "3, session", "3, consumer", "2, stop", "0, rollback"})
  void whatWasNotSeenGoesBackUncounted(int mode, String ending) throws Exception {
    Connection connection = started();
    Session session = connection.createSession(mode);
    MessageConsumer consumer = consumerOfBacklog(session);
    receiveIntoBatch(consumer);
    Map.<String, AutoCloseable>of(
            "stop",
            connection::stop,
            "consumer",
            consumer,
            "session",
            session,
            "rollback",
            session::rollback)
        .get(ending)
        .close();
    boolean settles = mode == Session.AUTO_ACKNOWLEDGE || mode == Session.DUPS_OK_ACKNOWLEDGE;
    assertEquals(settles ? 0 : received, sql(MARKED).size());
    assertEquals(
        ending.equals("rollback") ? BACKLOG : BACKLOG - received, stored("work", "ready").size());
  }

  @Test
  void aConsumerThatStallsGivesTheRestToOthers() throws Exception {
    MessageConsumer consumer = consumerOfBacklog(session(Session.AUTO_ACKNOWLEDGE));
    receiveIntoBatch(consumer);
    await("the messages to go back", () -> stored("work", "in_flight").isEmpty());
    assertEquals(List.of(), sql(MARKED));
    sql("SELECT jmsq.send('work', 'urgent', priority => 9)");
    assertEquals("urgent", text(consumer.receiveNoWait()));
    assertEquals(Integer.toString(received + 1), text(consumer.receiveNoWait()));
  }

  @Test
  void aBrowserSeesWhatItsNeighbourHadAhead() throws Exception {
    Session session = session(Session.AUTO_ACKNOWLEDGE);
    var browser = session(Session.AUTO_ACKNOWLEDGE).createBrowser(queue);
    receiveIntoBatch(consumerOfBacklog(session));
    assertEquals(
        Integer.toString(received + 1), text((Message) browser.getEnumeration().nextElement()));
  }

  @Test
  void aPoisonMessageCostsItsNeighboursNothingAndItsGroupNoOrder() throws Exception {
    sql("SELECT jmsq.configure('work', max_deliveries => 3)");
    sql("SELECT jmsq.send('work', n, group_id => 'g') FROM generate_series(1, 400) n");
    BlockingQueue<String> handled = new LinkedBlockingQueue<>();
    Connection connection = started();
    for (int i = 0; i < 2; i++) {
      connection
          .createSession(Session.DUPS_OK_ACKNOWLEDGE)
          .createConsumer(queue)
          .setMessageListener(
              message -> {
                assertNotEquals("200", text(message), "expected by the test");
                handled.add(text(message) + assertDoesNotThrow(message::getJMSRedelivered));
              });
    }
    for (int n = 1; n <= 400; n += n == 199 ? 2 : 1) {
      assertEquals(n + "false", next(handled));
    }
    assertEquals(List.of("200"), stored("work.DLQ", "ready"));
    await("the acknowledgements", () -> stored("work", "all").isEmpty());
  }

  @Test
  void anAutoReceiveHasSettledItsMessageAsItReturns() throws Exception {
    receiveIntoBatch(consumerOfBacklog(session(Session.AUTO_ACKNOWLEDGE)));
    assertEquals(BACKLOG - received, stored("work", "all").size());
  }
}
