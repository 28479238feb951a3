package jmsq;

import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.zaxxer.hikari.HikariDataSource;
import jakarta.jms.Connection;
import jakarta.jms.IllegalStateException;
import jakarta.jms.InvalidClientIDRuntimeException;
import jakarta.jms.JMSConsumer;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageListener;
import jakarta.jms.Session;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Set;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** MessageListeners: sharing work, idling, failing, and being stopped. */
class ListenerTest extends ServerTest {
  /** Shorter than the heartbeat, which would hide a lost wake-up. */
  private static final long WOKEN_SECONDS = 10;

  private void listen(Connection connection, int sessions, MessageListener listener)
      throws JMSException {
    for (int i = 0; i < sessions; i++) {
      connection.createSession().createConsumer(queue).setMessageListener(listener);
    }
  }

  @Test
  void oneNotificationWakesAsManyListenersAsThereAreMessages() throws Exception {
    CyclicBarrier together = new CyclicBarrier(5);
    listen(
        started(),
        4,
        message -> assertDoesNotThrow(() -> together.await(LONG_MS, TimeUnit.MILLISECONDS)));
    for (int round = 0; round < 5; round++) {
      enqueueNumbers(4);
      together.await(WOKEN_SECONDS, TimeUnit.SECONDS);
      await("the acknowledgements", () -> stored("work", "all").isEmpty());
    }
  }

  @Test
  void aStoppedOrBusyListenerDoesNotSwallowTheWakeUp() throws Exception {
    BlockingQueue<Message> got = new LinkedBlockingQueue<>();
    Connection flapping = started();
    listen(flapping, 3, got::add);
    listen(started(), 1, got::add);
    for (int round = 0; round < 30; round++) {
      flapping.start();
      enqueue("x");
      flapping.stop();
      assertNotNull(got.poll(WOKEN_SECONDS, TimeUnit.SECONDS));
    }
  }

  @Test
  void aGroupGoesOutInOrderToOneListenerAtATime() throws Exception {
    sql("SELECT jmsq.send('work', n, group_id => 'g') FROM generate_series(1, 50) n");
    BlockingQueue<Message> got = new LinkedBlockingQueue<>();
    listen(started(), 4, got::add);
    for (int n = 1; n <= 50; n++) {
      assertEquals(Integer.toString(n), text(next(got)));
    }
  }

  @Test
  void listenersObeyMaxInFlightAndWakeWhenThereIsRoom() throws Exception {
    sql("SELECT jmsq.configure('work', max_in_flight => 2)");
    BlockingQueue<Message> got = new LinkedBlockingQueue<>();
    Session holding = session(Session.CLIENT_ACKNOWLEDGE);
    MessageConsumer consumer = holding.createConsumer(queue);
    enqueueNumbers(30);
    Message first = consumer.receiveNoWait();
    assertNotNull(consumer.receiveNoWait());
    assertNull(consumer.receiveNoWait());
    AtomicInteger running = new AtomicInteger();
    AtomicInteger most = new AtomicInteger();
    listen(
        started(),
        5,
        message -> {
          most.accumulateAndGet(running.incrementAndGet(), Math::max);
          assertDoesNotThrow(() -> sql("SELECT pg_sleep(0.005)"));
          running.decrementAndGet();
          got.add(message);
        });
    await("the listening connection", () -> backends("query LIKE '%jmsq.listen%'") == 1);
    assertEquals(List.of(), List.copyOf(got));
    first.acknowledge();
    for (int i = 0; i < 28; i++) {
      assertNotNull(got.poll(WOKEN_SECONDS, TimeUnit.SECONDS));
    }
    assertTrue(most.get() <= 2, most + " listeners ran at once");
  }

  @Test
  void aHundredIdleListenersNeedTwoConnectionsAndAskNothing() throws Exception {
    BlockingQueue<Message> got = new LinkedBlockingQueue<>();
    HikariDataSource pool = pool(2);
    factory = new JmsqConnectionFactory(pool);
    Connection connection = started();
    for (int i = 0; i < 100; i++) {
      Session session = connection.createSession();
      session.createConsumer(session.createQueue("q" + i % 20)).setMessageListener(got::add);
    }
    // Both in one condition, since a heartbeat may come between two.
    await(
        "a second with no statement, and only the listening connection in use",
        () ->
            backends("state <> 'idle' OR state_change > now() - interval '1.2 s'") == 0
                && pool.getHikariPoolMXBean().getActiveConnections() == 1);
    sql("SELECT jmsq.send('q' || n % 20, n) FROM generate_series(1, 200) n");
    await("the messages", () -> got.size() == 200);
  }

  @Test
  void aListenerThatThrowsGetsTheMessageUntilItIsADeadLetter() throws Exception {
    sql("SELECT jmsq.configure('work', max_deliveries => 3)");
    AtomicInteger attempts = new AtomicInteger();
    listen(
        started(),
        1,
        message -> {
          attempts.incrementAndGet();
          throw new AssertionError("expected by the test");
        });
    enqueue("poison");
    await("the dead letter", () -> stored("work.DLQ", "ready").equals(List.of("poison")));
    assertEquals(3, attempts.get());
  }

  @Test
  void closeWaitsForTheListenerWhichCanStillCommit() throws Exception {
    Connection connection = started();
    Session session = connection.createSession(Session.SESSION_TRANSACTED);
    CountDownLatch entered = new CountDownLatch(1);
    CountDownLatch proceed = new CountDownLatch(1);
    session
        .createConsumer(queue)
        .setMessageListener(
            message ->
                assertDoesNotThrow(
                    () -> {
                      assertThrows(IllegalStateException.class, connection::close);
                      entered.countDown();
                      proceed.await();
                      session.createProducer(session.createQueue("results")).send(message);
                      session.commit();
                    }));
    enqueue("a", "b");
    entered.await();
    Thread closer = new Thread(() -> assertDoesNotThrow(connection::close));
    closer.start();
    await("close to block", () -> closer.getState() == Thread.State.WAITING);
    proceed.countDown();
    closer.join();
    assertEquals(List.of("a"), stored("results", "ready"));
    assertEquals(List.of("b"), stored("work", "ready"));
  }

  @ParameterizedTest
  @ValueSource(ints = {Session.AUTO_ACKNOWLEDGE, Session.DUPS_OK_ACKNOWLEDGE})
  void stopAndCloseRacingWithDeliveriesLoseAndDoubleNothing(int mode) throws Exception {
    context(); // so that the rounds share their JDBC connections
    List<String> handled = Collections.synchronizedList(new ArrayList<>());
    int total = 0;
    for (int round = 0; round < 24; round++) {
      sql("SELECT jmsq.send('work', ? + n) FROM generate_series(1, 40) n", total);
      total += 40;
      Connection connection = started();
      Session session = connection.createSession(mode);
      MessageConsumer listening = session.createConsumer(queue);
      listening.setMessageListener(message -> handled.add(text(message)));
      MessageConsumer receiving = connection.createSession(mode).createConsumer(queue);
      Future<?> receiver = inBackground(() -> receiveUntilClosed(receiving, handled));
      int before = handled.size();
      await(
          "a delivery",
          () -> handled.size() > before || receiver.isDone() || stored("work", "all").isEmpty());
      AutoCloseable ending =
          List.<AutoCloseable>of(connection::stop, listening, session, connection).get(round % 4);
      Future<?> rival =
          inBackground(
              () -> {
                receiving.close();
                return null;
              });
      ending.close();
      rival.get();
      receiver.get();
      int after = handled.size();
      connection.close();
      assertEquals(after, handled.size(), "a listener ran afterwards");
    }
    handled.addAll(stored("work", "ready"));
    assertEquals(total, handled.size());
    assertEquals(total, Set.copyOf(handled).size());
  }

  private static Void receiveUntilClosed(MessageConsumer consumer, List<String> handled)
      throws JMSException {
    try {
      for (Message message = consumer.receive(); message != null; message = consumer.receive()) {
        handled.add(text(message));
      }
    } catch (IllegalStateException e) {
      assertMentions(e, "closed");
    }
    return null;
  }

  private void awaitListening() throws Exception {
    await(
        "the listening connection",
        () -> backends("query LIKE '%LISTEN%' OR query LIKE '%jmsq.listen%'") > 0);
  }

  @Test
  void listenersAndSubscriptionsOutliveTheirBackends() throws Exception {
    BlockingQueue<JMSException> errors = new LinkedBlockingQueue<>();
    BlockingQueue<Message> got = new LinkedBlockingQueue<>();
    JMSContext context = context();
    context.setClientID("a");
    context.setExceptionListener(errors::add);
    for (JMSConsumer consumer :
        List.of(
            context.createConsumer(queue),
            context.createConsumer(topic),
            context.createDurableConsumer(topic, "s"))) {
      consumer.setMessageListener(got::add);
    }
    awaitListening();
    killBackends();
    next(errors);
    await(
        "the subscriptions",
        () -> value("SELECT sum(attached_connections) FROM jmsq.subscriptions").equals("2"));
    enqueue("again");
    sql("SELECT jmsq.publish('news', 'again')");
    await("the messages", () -> got.size() == 3);
    assertThrows(InvalidClientIDRuntimeException.class, () -> context().setClientID("a"));
  }

  @Test
  void anOutageIsReportedOnceAndEndsForTheWholeConnection() throws Exception {
    BlockingQueue<JMSException> errors = new LinkedBlockingQueue<>();
    BlockingQueue<Message> got = new LinkedBlockingQueue<>();
    JMSContext context = closing(factory.createContext(JMSContext.CLIENT_ACKNOWLEDGE));
    context.setClientID("a");
    context.setExceptionListener(errors::add);
    context.createConsumer(queue).setMessageListener(got::add);
    enqueue("held");
    next(got);
    awaitListening();
    // A check that came between the two kills would rightly make them two outages.
    String owner = "pid IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory')";
    await("the first check of the owner", () -> backends(owner + " AND query = ''") > 0);

    String kill = "SELECT pg_terminate_backend(%s, 60000) FROM %s";
    sql(kill.formatted("pid", "pg_locks WHERE locktype = 'advisory' AND objsubid = 1"));
    sql(kill.formatted("holder_pid", "jmsq.browse('work', state => 'in_flight')"));
    next(errors);
    assertEquals("held", text(next(got)));
    assertNotNull(context.createTemporaryQueue());
    assertEquals(List.of(), List.copyOf(errors));
  }

  @Test
  void anExceptionListenerMayCloseItsConnection() throws Exception {
    Connection connection = started();
    CountDownLatch closed = new CountDownLatch(1);
    connection.setExceptionListener(
        error -> {
          assertDoesNotThrow(connection::close);
          closed.countDown();
        });
    await(
        "the failure to be noticed",
        () -> {
          killBackends();
          return closed.await(300, TimeUnit.MILLISECONDS);
        });
  }

  @Test
  void aCommitThatLosesItsConnectionIsNotRepeated() throws Exception {
    enqueue("in");
    Session session = session(Session.SESSION_TRANSACTED);
    MessageConsumer consumer = session.createConsumer(queue);
    session.createProducer(session.createQueue("results")).send(consumer.receiveNoWait());
    killBackends();
    assertMentions(assertThrows(JMSException.class, session::commit), "may or may not");
    assertEquals(List.of(), stored("results", "all"));
    assertTrue(consumer.receive(LONG_MS).getJMSRedelivered());
  }
}
