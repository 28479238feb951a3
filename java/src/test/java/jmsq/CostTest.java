package jmsq;

import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.Connection;
import jakarta.jms.JMSConsumer;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSProducer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.LinkedBlockingQueue;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What each call asks of the server, in round trips and in statements to prepare. */
class CostTest extends ServerTest {
  /** More than the driver needs before it prepares a statement on the server. */
  private static final int REPEATS = 12;

  private JMSContext counted(int mode, String options) {
    factory = new JmsqConnectionFactory(url() + "&socketFactory=jmsq.TestSockets" + options);
    return closing(factory.createContext(mode));
  }

  /**
   * Gives the round trips of each step, once its statement is prepared. It takes the least of
   * several tries, since a connection that has been idle for a moment is checked before its use.
   */
  private static List<Integer> roundTrips(Runnable... steps) {
    Integer[] least = new Integer[steps.length];
    for (int repeat = 0; repeat < 2 * REPEATS; repeat++) {
      for (int i = 0; i < steps.length; i++) {
        TestSockets.ROUND_TRIPS.set(0);
        steps[i].run();
        int count = TestSockets.ROUND_TRIPS.get();
        least[i] = repeat <= REPEATS ? count : Math.min(least[i], count);
      }
    }
    return List.of(least);
  }

  @ParameterizedTest
  @ValueSource(strings = {"", "&stringtype=unspecified"})
  void aTransactedReceiveOrCommitIsOneRoundTripAndASendNone(String options) {
    JMSContext context = counted(JMSContext.SESSION_TRANSACTED, options);
    JMSConsumer consumer = context.createConsumer(queue);
    Runnable send = () -> context.createProducer().send(queue, "x");
    Runnable receive = () -> assertEquals("x", text(consumer.receiveNoWait()));
    Runnable commit = context::commit;
    assertEquals(
        List.of(0, 1, 1, 0, 1, 1, 1),
        roundTrips(send, commit, receive, send, commit, receive, commit));
  }

  @Test
  void anAutomaticAcknowledgementIsOneMore() {
    JMSContext context = counted(JMSContext.AUTO_ACKNOWLEDGE, "");
    JMSConsumer consumer = context.createConsumer(queue);
    assertEquals(
        List.of(1, 2),
        roundTrips(
            () -> context.createProducer().send(queue, "x"),
            () -> assertEquals("x", text(consumer.receiveNoWait()))));
  }

  /** A pause of the machine's makes a consumer start over, so the best of several tries counts. */
  @Test
  void aTransactionOfAHundredTakesFewRoundTripsFromTheStart() {
    JMSContext context = counted(JMSContext.SESSION_TRANSACTED, "");
    JMSConsumer[] consumer = new JMSConsumer[1];
    List<Integer> trips =
        roundTrips(
            () -> consumer[0] = context.createConsumer(queue),
            () -> {
              for (int i = 0; i < 100; i++) {
                context.createProducer().setProperty("n", i).send(queue, "x");
              }
              context.commit();
            },
            () -> {
              for (int i = 0; i < 100; i++) {
                assertEquals(i, number(consumer[0]));
              }
              context.commit();
            });
    assertTrue(trips.get(1) <= 2 && trips.get(2) <= 8, trips::toString);
  }

  private static int number(JMSConsumer consumer) {
    return assertDoesNotThrow(() -> consumer.receiveNoWait().getIntProperty("n"));
  }

  @Test
  void anAutoListenerMakesOneRoundTripAMessageAndHoldsOnlyThatOne() throws Exception {
    enqueueNumbers(300);
    JMSContext context = counted(JMSContext.AUTO_ACKNOWLEDGE, "");
    BlockingQueue<List<String>> held = new LinkedBlockingQueue<>();
    JMSConsumer consumer = context.createConsumer(queue);
    TestSockets.ROUND_TRIPS.set(0);
    consumer.setMessageListener(
        message -> held.add(assertDoesNotThrow(() -> stored("work", "in_flight"))));
    for (int n = 1; n <= 300; n++) {
      assertEquals(List.of(Integer.toString(n)), next(held));
    }
    int trips = TestSockets.ROUND_TRIPS.get();
    assertTrue(trips < 330, trips + " round trips");
    await("the last acknowledgement", () -> stored("work", "all").isEmpty());
  }

  @Test
  void busyTransactedListenersHaveOneConnectionEach() throws Exception {
    Connection connection = started();
    CyclicBarrier together = new CyclicBarrier(7);
    for (int i = 0; i < 6; i++) {
      Session session = connection.createSession(Session.SESSION_TRANSACTED);
      MessageProducer producer = session.createProducer(session.createQueue("results"));
      session
          .createConsumer(queue)
          .setMessageListener(
              message ->
                  assertDoesNotThrow(
                      () -> {
                        producer.send(message);
                        together.await();
                        together.await();
                        session.commit();
                      }));
    }
    enqueueNumbers(6);
    together.await();
    await("one for each, one that listens and a spare", () -> backends("true") <= 8);
    assertEquals(0, backends("xact_start IS NOT NULL AND state <> 'active'"));
    together.await();
    await("the commits", () -> stored("results", "ready").size() == 6);
  }

  @Test
  void statementsStayPreparedWhenHeadersAndSelectorsComeAndGo() throws Exception {
    java.sql.Connection jdbc = transaction();
    JMSContext context = closing(factory.createContext(jdbc));
    JMSProducer plain = context.createProducer();
    JMSProducer headed = context.createProducer().setJMSType("kind").setProperty("n", 1);
    JMSConsumer any = context.createConsumer(queue);
    JMSConsumer choosy = context.createConsumer(queue, "n = 1");
    Runnable work =
        () -> {
          for (int i = 0; i < REPEATS; i++) {
            plain.send(queue, "plain");
            headed.send(queue, "headed");
            assertEquals("headed", text(choosy.receiveNoWait()));
            assertEquals("plain", text(any.receiveNoWait()));
          }
        };
    String prepared = "SELECT name FROM pg_prepared_statements WHERE statement ~ 'jmsq' ORDER BY 1";
    work.run();
    List<String> names = sql(jdbc, prepared);
    assertEquals(3, names.size(), "two sends and a receive");
    work.run();
    assertEquals(names, sql(jdbc, prepared));
  }
}
