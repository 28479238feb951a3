package jmsq;

import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.zaxxer.hikari.HikariDataSource;
import jakarta.jms.Connection;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.ResourceAllocationException;
import jakarta.jms.Session;
import java.lang.management.ManagementFactory;
import java.lang.management.MonitorInfo;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.messaginghub.pooled.jms.JmsPoolConnection;
import org.messaginghub.pooled.jms.JmsPoolConnectionFactory;
import org.messaginghub.pooled.jms.JmsPoolSession;
import org.springframework.jdbc.datasource.DelegatingDataSource;

/** What the provider does to the application's pool, and how it bears a failing one or network. */
class ConnectionTest extends ServerTest {
  private static final String SESSION_STATE =
      """
      SELECT concat_ws(' ', current_user, current_schema, current_setting('transaction_isolation'),
                       current_setting('idle_session_timeout'), current_setting('synchronous_commit'),
                       (SELECT string_agg(c, ',') FROM pg_listening_channels() c),
                       (SELECT count(*) FROM pg_locks
                         WHERE locktype = 'advisory' AND pid = pg_backend_pid()))""";

  @AfterEach
  void mendTheNetwork() throws Exception {
    TestSockets.reset();
  }

  private String watchedUrl() {
    return url() + "&socketFactory=jmsq.TestSockets";
  }

  /** Does a bit of everything that needs a backend of its own. */
  private void useEveryFeature(JMSContext context) throws Exception {
    context.setClientID("a");
    context.createTemporaryQueue();
    BlockingQueue<Message> got = new LinkedBlockingQueue<>();
    JMSContext listening = closing(context.createContext(Session.AUTO_ACKNOWLEDGE));
    listening.createDurableConsumer(topic, "s").setMessageListener(got::add);
    await("the listening connection", () -> backends("query LIKE '%jmsq.listen%'") == 1);
    context.createProducer().send(queue, "held").send(topic, "heard");
    context.commit();
    next(got);
    assertEquals("held", text(context.createConsumer(queue).receive(LONG_MS)));
    listening.close();
  }

  private static Set<String> statesOf(HikariDataSource pool) throws Exception {
    Set<String> states = new HashSet<>();
    List<java.sql.Connection> all = new ArrayList<>();
    for (int i = 0; i < pool.getMaximumPoolSize(); i++) {
      java.sql.Connection jdbc = pool.getConnection();
      all.add(jdbc);
      states.add(sql(jdbc, SESSION_STATE) + " " + jdbc.getNetworkTimeout() + jdbc.getAutoCommit());
      states.addAll(sql(jdbc, "SELECT pg_backend_pid()"));
    }
    for (java.sql.Connection jdbc : all) {
      jdbc.close();
    }
    return states;
  }

  @Test
  void aBorrowedConnectionGoesBackAsItCame() throws Exception {
    sql("DROP ROLE IF EXISTS app; CREATE ROLE app; SELECT jmsq.grant('#', 'app', 'all')");
    HikariDataSource pool = pool(4);
    pool.setAutoCommit(false);
    pool.setIsolateInternalQueries(true);
    pool.setSchema("pg_catalog");
    pool.setTransactionIsolation("TRANSACTION_REPEATABLE_READ");
    pool.setConnectionInitSql(
        "SET ROLE app; SET idle_session_timeout = '1h'; LISTEN own; SELECT pg_advisory_lock_shared(1)");
    Set<String> before = statesOf(pool);
    assertTrue(
        before.contains("[app pg_catalog repeatable read 1h on own 1] 0false"), before::toString);

    factory = new JmsqConnectionFactory(pool);
    try (JMSContext context = factory.createContext(Session.SESSION_TRANSACTED)) {
      useEveryFeature(context);
    }
    await("all to go back", () -> pool.getHikariPoolMXBean().getActiveConnections() == 0);
    assertEquals(before, statesOf(pool));
    assertEquals(List.of("held"), stored("work", "ready"));
    assertEquals(List.of(), sql("SELECT name FROM jmsq.destinations WHERE temporary"));
    sql("SELECT jmsq.unsubscribe('a:s'), jmsq.revoke('#', 'app', 'all')");
  }

  /** Before Java 24, virtual threads that did so would use up their carriers, and hang. */
  @Test
  void noMonitorIsHeldWhileTheServerIsAwaited() throws Exception {
    Set<String> monitors = ConcurrentHashMap.newKeySet();
    TestSockets.beforeAnswer =
        () -> {
          long[] self = {Thread.currentThread().getId()};
          for (MonitorInfo monitor :
              ManagementFactory.getThreadMXBean()
                  .getThreadInfo(self, true, false)[0]
                  .getLockedMonitors()) {
            monitors.add(String.valueOf(monitor.getLockedStackFrame()));
          }
        };
    factory = new JmsqConnectionFactory(watchedUrl());
    try (JMSContext context = factory.createContext(Session.SESSION_TRANSACTED)) {
      useEveryFeature(context);
    }
    monitors.removeIf(frame -> !frame.contains("jmsq."));
    assertEquals(Set.of(), monitors);
  }

  @Test
  void afterSilenceTheServerFreesAllAndTheConnectionRecovers() throws Exception {
    factory = new JmsqConnectionFactory(watchedUrl());
    factory.setSilenceLimitMs(4000);
    BlockingQueue<JMSException> errors = new LinkedBlockingQueue<>();
    BlockingQueue<Message> got = new LinkedBlockingQueue<>();
    JMSContext context = closing(factory.createContext(Session.CLIENT_ACKNOWLEDGE));
    context.setClientID("a");
    context.setExceptionListener(errors::add);
    context.createConsumer(queue).setMessageListener(got::add);
    enqueue("held");
    next(got);

    TestSockets.silent = true;
    await("the hold to end", () -> stored("work", "ready").equals(List.of("held")));
    String clientIds = "SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 1";
    await("the client id to be free", () -> sql(clientIds).isEmpty());
    next(errors);
    TestSockets.silent = false;
    assertTrue(next(got).getJMSRedelivered());
    await("the client id to be claimed again", () -> sql(clientIds).size() == 1);
    TestSockets.reset();
  }

  @Test
  void heartbeatsKeepWhatAnIdleConsumerHolds() throws Exception {
    factory.setSilenceLimitMs(4000);
    enqueue("held");
    Message held = session(Session.CLIENT_ACKNOWLEDGE).createConsumer(queue).receiveNoWait();
    await(
        "the hold to outlast the limit",
        () ->
            !sql("SELECT 1 FROM jmsq.browse('work', state => 'in_flight') WHERE received_at < now() - interval '4.5 s'")
                .isEmpty());
    held.acknowledge();
  }

  @Test
  void aConnectionThatWaitsForALockHoldsUpNeitherOthersNorItsClose() throws Exception {
    factory.setSilenceLimitMs(120_000);
    Connection stuck = started();
    Session session = stuck.createSession();
    MessageConsumer subscriber = session.createConsumer(topic);
    subscriber.setMessageListener(message -> {});
    java.sql.Connection blocker = transaction();
    sql(blocker, "SELECT pg_advisory_xact_lock(hashtextextended('jmsq subscription s', 0))");
    Future<?> subscribing =
        inBackground(() -> stuck.createSession().createSharedDurableConsumer(topic, "s"));
    await("the wait", () -> backends("wait_event_type = 'Lock'") == 1);

    // The notifier looks after every connection when it has connected anew.
    await("the listening connection", () -> backends("query ~* 'listen|channel'") == 1);
    sql(
        "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE application_name = 'provider' AND datname = current_database() AND query ~* 'listen|channel'");
    BlockingQueue<Message> got = new LinkedBlockingQueue<>();
    context().createConsumer(queue).setMessageListener(got::add);
    await(
        "it to listen again",
        () -> backends("query LIKE '%jmsq.listen%' OR query LIKE 'LISTEN%'") == 1);
    enqueue("flows");
    next(got);

    stuck.close();
    assertInstanceOf(
        JMSException.class, assertThrows(Exception.class, subscribing::get).getCause());
    blocker.rollback();
  }

  @Test
  void closeHangsUpOnItsOwnSessionsCallsAndOnNoOthers() throws Exception {
    factory.setSilenceLimitMs(600_000);
    Connection connection = started();
    Session sending = connection.createSession();
    Session sendingLater = connection.createSession();
    Session receiving = connection.createSession();
    Session bystander = connection.createSession();
    MessageConsumer consumer = receiving.createConsumer(queue);
    Message message = sending.createTextMessage("stuck");
    Session listening = connection.createSession();
    java.sql.Connection blocker = transaction();
    enqueue("owed", "unreachable");
    BlockingQueue<List<String>> locked = new LinkedBlockingQueue<>();
    listening
        .createConsumer(queue)
        .setMessageListener(
            owed -> locked.add(assertDoesNotThrow(() -> sql(blocker, "LOCK jmsq.stored_message"))));
    next(locked);
    final Future<?> send = sendInBackground(sending, "stuck");
    final Future<?> patient = sendInBackground(bystander, "patient");
    Outcomes abandoned = new Outcomes();
    sendingLater.createProducer(queue).send(message, abandoned);
    inBackground(consumer::receive);
    await("the waits", () -> backends("wait_event_type = 'Lock'") == 5);

    for (Future<?> closing :
        Stream.of(sending, sendingLater, listening, consumer)
            .map(ConnectionTest::closeSoon)
            .toList()) {
      closing.get(LONG_MS, TimeUnit.MILLISECONDS);
    }
    assertInstanceOf(JMSException.class, assertThrows(Exception.class, send::get).getCause());
    assertEquals("failed stuck", next(abandoned.arrivals));

    // The consumer's session goes on, and its close still waits for its sends.
    Outcomes kept = new Outcomes();
    receiving.createProducer(queue).send(receiving.createTextMessage("kept"), kept);
    Future<?> closing = closeSoon(receiving);
    assertThrows(TimeoutException.class, () -> closing.get(200, TimeUnit.MILLISECONDS));
    blocker.rollback();
    closing.get();
    assertEquals(List.of("kept"), List.copyOf(kept.arrivals));
    patient.get();
  }

  private Future<?> sendInBackground(Session session, String text) {
    return inBackground(
        () -> {
          session.createProducer(queue).send(session.createTextMessage(text));
          return null;
        });
  }

  private static Future<?> closeSoon(AutoCloseable resource) {
    return inBackground(
        () -> {
          resource.close();
          return null;
        });
  }

  @Test
  void aDataSourceThatThrowsForAWhileStopsNoListener() throws Exception {
    AtomicBoolean failing = new AtomicBoolean();
    AtomicInteger refusals = new AtomicInteger();
    factory =
        new JmsqConnectionFactory(
            new DelegatingDataSource(pool(4)) {
              @Override
              public java.sql.Connection getConnection() throws SQLException {
                if (failing.get()) {
                  refusals.incrementAndGet();
                  throw new IllegalStateException("the vault is sealed");
                }
                return super.getConnection();
              }
            });
    BlockingQueue<Message> got = new LinkedBlockingQueue<>();
    JMSContext context = context();
    context.setExceptionListener(error -> {});
    context.createConsumer(queue).setMessageListener(got::add);
    Callable<Boolean> listens = () -> backends("query LIKE '%jmsq.listen%'") == 1;
    await("the listening connection", listens);
    failing.set(true);
    killBackends();
    await("several attempts", () -> refusals.get() > 3);
    failing.set(false);
    await("the listening connection", listens);
    enqueue("after");
    assertEquals("after", text(next(got)));
  }

  @Test
  void aSendThatGetsNoConnectionSaysThatItDidNotHappen() throws Exception {
    HikariDataSource pool = pool(1);
    pool.setConnectionTimeout(2000);
    factory = new JmsqConnectionFactory(pool);
    Session session = session(Session.AUTO_ACKNOWLEDGE);
    closing(pool.getConnection());
    JMSException error =
        assertThrows(
            ResourceAllocationException.class,
            () -> session.createProducer(queue).send(session.createMessage()));
    assertMentions(error, "nothing was sent");
    assertEquals("53300", error.getErrorCode());
  }

  @Test
  void pooledJmsReusesSessions() throws Exception {
    JmsPoolConnectionFactory pool = new JmsPoolConnectionFactory();
    pool.setConnectionFactory(factory);
    closing((AutoCloseable) pool::stop);
    Set<Session> sessions = new HashSet<>();
    for (int i = 0; i < 3; i++) {
      try (Connection connection = pool.createConnection();
          Session session = connection.createSession()) {
        sessions.add(((JmsPoolSession) session).getInternalSession());
      }
    }
    assertEquals(1, sessions.size());
  }

  /** It closes a connection at the ExceptionListener's first call, whatever the provider. */
  @Test
  void pooledJmsReplacesAConnectionThatHasFailed() throws Exception {
    JmsPoolConnectionFactory pool = new JmsPoolConnectionFactory();
    pool.setConnectionFactory(factory);
    closing((AutoCloseable) pool::stop);
    BlockingQueue<JMSException> errors = new LinkedBlockingQueue<>();
    BlockingQueue<Message> got = new LinkedBlockingQueue<>();
    for (String body : List.of("before", "after")) {
      Connection connection = closing(pool.createConnection());
      Connection own = ((JmsPoolConnection) connection).getConnection();
      connection.setExceptionListener(errors::add);
      connection.createSession().createConsumer(queue).setMessageListener(got::add);
      connection.start();
      enqueue(body);
      assertEquals(body, text(next(got)));
      await("the acknowledgement", () -> stored("work", "all").isEmpty());
      await("the listening connection", () -> backends("query LIKE '%jmsq.listen%'") == 1);
      killBackends();
      next(errors);
      assertThrows(jakarta.jms.IllegalStateException.class, own::getClientID);
    }
  }
}
