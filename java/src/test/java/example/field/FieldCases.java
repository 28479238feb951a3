package example.field;

import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertNull;

import com.zaxxer.hikari.HikariDataSource;
import com.zaxxer.hikari.HikariPoolMXBean;
import jakarta.jms.Session;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import jmsq.ServerTest;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.SpringBootVersion;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.integration.jms.DynamicJmsTemplate;
import org.springframework.jms.config.JmsListenerEndpointRegistry;
import org.springframework.jms.connection.JmsTransactionManager;
import org.springframework.jms.core.JmsTemplate;
import org.springframework.messaging.PollableChannel;
import org.springframework.messaging.support.GenericMessage;
import org.springframework.transaction.support.TransactionTemplate;

/**
 * Runs one Spring application on a provider, and looks at what it leaves behind. Each subclass has
 * a provider, and all expect the same, but for the differences that docs/spring.md lists.
 */
abstract class FieldCases extends ServerTest {
  private static final int POOL = 6;
  private static final int MAX_DELIVERIES = 3;

  protected ConfigurableApplicationContext spring;
  private JmsTemplate jms;
  private Services services;

  /** Starts the provider, and gives the application's settings for it. */
  abstract List<String> prepare(int maxDeliveries) throws Exception;

  /** How many messages a queue has, in flight too. */
  abstract long depth(String name) throws Exception;

  abstract boolean isJmsq();

  @BeforeAll
  void start() throws Exception {
    super.reset();
    List<String> settings = new ArrayList<>(prepare(MAX_DELIVERIES));
    settings.addAll(
        List.of(
            "--spring.datasource.url=" + url(),
            "--spring.datasource.hikari.maximum-pool-size=" + POOL,
            "--spring.jms.template.receive-timeout=" + LONG_MS,
            "--spring.main.banner-mode=off"));
    spring = SpringApplication.run(FieldApplication.class, settings.toArray(String[]::new));
    jms = spring.getBean(JmsTemplate.class);
    services = spring.getBean(Services.class);
  }

  @AfterAll
  void stop() throws Exception {
    spring.close();
    super.nothingIsLeft();
  }

  @BeforeEach
  @Override
  protected void reset() throws Exception {
    sql("DELETE FROM ledger");
    Listeners.CALLS.clear();
    Listeners.afterCommit = name -> {};
  }

  @Override
  protected void nothingIsLeft() {
    // The application runs on.
  }

  private String outcomeOf(String name, int messages) throws Exception {
    for (int i = 0; i < messages; i++) {
      jms.convertAndSend(name, "go");
    }
    return outcome(name);
  }

  /** The calls, the rows and the replies, once a queue is empty. */
  private String outcome(String name) throws Exception {
    await("the queue to empty", () -> Listeners.CALLS.containsKey(name) && depth(name) == 0);
    HikariPoolMXBean pool = spring.getBean(HikariDataSource.class).getHikariPoolMXBean();
    await("the last transaction to end", () -> pool.getActiveConnections() == 0);
    List<String> rows =
        sql("SELECT count(*) || ' ' || entry FROM ledger GROUP BY entry ORDER BY entry");
    return Listeners.CALLS.get(name) + " calls, " + rows + ", " + drain("replies") + " replies";
  }

  private long drain(String name) throws Exception {
    long count = depth(name);
    for (int i = 0; i < count; i++) {
      assertNotNull(jms.receive(name));
    }
    await("the acknowledgements", () -> depth(name) == 0);
    return count;
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          commits      | 6  | 6 calls, [6 done], 0 replies
          retried      | 1  | 2 calls, [1 done], 1 replies
          serializable | 1  | 1 calls, [1 serializable], 0 replies
          timesOut     | 1  | 3 calls, [], 0 replies
          callsService | 1  | 1 calls, [1 serializable], 0 replies
          catches      | 1  | 1 calls, [1 transaction false], 0 replies
          asks         | 1  | 1 calls, [1 hi!], 0 replies
          audits       | 1  | 3 calls, [3 audited], 0 replies
          slow         | 12 | 12 calls, [1 0 in use, 12 apart], 0 replies
          """)
  void aListenerLeavesTheSameBehind(String name, int messages, String expected) throws Exception {
    assertEquals(expected, outcomeOf(name, messages));
  }

  /** On a broker, the message is still there and the reply is not when the rows have committed. */
  @ParameterizedTest
  @ValueSource(strings = {"annotated", "simple", "wrapped", "managed", "requiresNew"})
  void aListenerThatAsksCommitsItsRowItsReplyAndItsAcknowledgement(String name) throws Exception {
    BlockingQueue<Long> replies = new LinkedBlockingQueue<>();
    BlockingQueue<Long> left = new LinkedBlockingQueue<>();
    Listeners.afterCommit =
        own -> {
          left.add(assertDoesNotThrow(() -> depth(own)));
          replies.add(assertDoesNotThrow(() -> depth("replies")));
        };
    var managed = spring.getBean(JmsListenerEndpointRegistry.class).getListenerContainer("managed");
    if (name.equals("managed")) {
      managed.start();
    }
    jms.convertAndSend(name, "go");
    List<Long> atCommit = List.of(next(left), next(replies));
    await("the reply", () -> depth("replies") == 1);
    CountDownLatch stopped = new CountDownLatch(1);
    managed.stop(stopped::countDown);
    stopped.await();
    assertEquals("1 calls, [1 done], 1 replies", outcome(name));
    if (isJmsq()) {
      assertEquals(List.of(0L, 1L), atCommit);
    }
  }

  @Test
  void aMessageSharesTheFateOfItsListenersTransaction() throws Exception {
    assertEquals(
        isJmsq() ? "2 calls, [1 done], 0 replies" : "1 calls, [], 0 replies",
        outcomeOf("rollsBack", 1));
    reset();
    assertEquals(
        isJmsq() ? "1 calls, [1 done], 0 replies" : "2 calls, [2 done], 0 replies",
        outcomeOf("checked", 1));
  }

  @ParameterizedTest
  @ValueSource(strings = {"late", "latePlain"})
  void aReplyThatComesTooLateCostsNothing(String name) throws Exception {
    JmsTemplate impatient = new JmsTemplate(jms.getConnectionFactory());
    impatient.setReceiveTimeout(1);
    Listeners.REQUESTER_GONE.drainPermits();
    assertNull(impatient.sendAndReceive(name, Session::createMessage));
    Listeners.REQUESTER_GONE.release();
    assertEquals("1 calls, [1 done], 0 replies", outcome(name));
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void threadsThatFillThePoolCanSendOutsideTheirTransactions(boolean readOnly) throws Exception {
    Services.Placed event = new Services.Placed("announcements", new CyclicBarrier(POOL));
    List<Future<?>> threads = new ArrayList<>();
    for (int i = 0; i < 2 * POOL; i++) {
      threads.add(
          inBackground(
              () -> {
                if (readOnly) {
                  services.report(event);
                } else {
                  services.place(event);
                }
                return null;
              }));
    }
    for (Future<?> thread : threads) {
      thread.get();
    }
    assertEquals(2 * POOL, drain("announcements"));
  }

  @Test
  void aSendGoesWithItsRowWhateverTheSessionsTransactionDoes() throws Exception {
    new TransactionTemplate(spring.getBean(JmsTransactionManager.class))
        .executeWithoutResult(
            status -> {
              services.saveAndSend("nested");
              jms.convertAndSend("nested", "dropped");
              status.setRollbackOnly();
            });
    assertEquals(List.of("saved"), sql("TABLE ledger"));
    assertEquals(isJmsq() ? 1 : 0, drain("nested"));
  }

  @Test
  void aChannelOfSpringIntegrationsWorksAsItIs() throws Exception {
    JmsTemplate template = new DynamicJmsTemplate();
    template.setConnectionFactory(jms.getConnectionFactory());
    template.setDefaultDestinationName("channel");
    String name =
        SpringBootVersion.getVersion().startsWith("3.")
            ? "org.springframework.integration.jms.PollableJmsChannel"
            : "org.springframework.integration.jms.channel.PollableJmsChannel";
    PollableChannel channel =
        (PollableChannel)
            Class.forName(name).getConstructor(JmsTemplate.class).newInstance(template);
    channel.send(new GenericMessage<>("payload", Map.of("header", 1)));
    var got = channel.receive(LONG_MS);
    assertEquals(List.of("payload", 1), List.of(got.getPayload(), got.getHeaders().get("header")));
  }
}
