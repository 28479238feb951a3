package jmsq;

import static org.junit.jupiter.api.Assertions.assertEquals;

import jakarta.jms.JMSConsumer;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSProducer;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What each call asks of the server, in round trips and in statements to prepare. */
class CostTest extends ServerTest {
  /** More than the driver needs before it prepares a statement on the server. */
  private static final int REPEATS = 12;

  private JMSContext counted(int mode, String options) {
    factory = new JmsqConnectionFactory(url() + "&socketFactory=jmsq.CountingSockets" + options);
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
        CountingSockets.ROUND_TRIPS.set(0);
        steps[i].run();
        int count = CountingSockets.ROUND_TRIPS.get();
        least[i] = repeat <= REPEATS ? count : Math.min(least[i], count);
      }
    }
    return List.of(least);
  }

  @ParameterizedTest
  @ValueSource(strings = {"", "&stringtype=unspecified"})
  void aTransactedSendReceiveOrCommitIsOneRoundTrip(String options) {
    JMSContext context = counted(JMSContext.SESSION_TRANSACTED, options);
    JMSConsumer consumer = context.createConsumer(queue);
    Runnable send = () -> context.createProducer().send(queue, "x");
    Runnable receive = () -> assertEquals("x", text(consumer.receiveNoWait()));
    Runnable commit = context::commit;
    assertEquals(
        List.of(1, 1, 1, 1, 1, 1, 1),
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
