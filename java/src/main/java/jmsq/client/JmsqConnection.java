package jmsq.client;

import jakarta.jms.ConnectionConsumer;
import jakarta.jms.ConnectionMetaData;
import jakarta.jms.Destination;
import jakarta.jms.ExceptionListener;
import jakarta.jms.IllegalStateException;
import jakarta.jms.InvalidClientIDException;
import jakarta.jms.JMSException;
import jakarta.jms.Queue;
import jakarta.jms.QueueConnection;
import jakarta.jms.QueueSession;
import jakarta.jms.ServerSessionPool;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import jakarta.jms.TopicConnection;
import jakarta.jms.TopicSession;
import java.lang.System.Logger.Level;
import java.nio.charset.StandardCharsets;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import jmsq.message.AllowList;
import jmsq.message.Codec;
import jmsq.message.Escapes;
import jmsq.threads.DelayedTask;
import jmsq.threads.Mutex;
import jmsq.threads.Threads;

/**
 * A JMS connection. Any thread may call it. It outlives a failure of the server: calls fail
 * meanwhile, the ExceptionListener hears of it once, and listeners then carry on.
 */
public class JmsqConnection implements QueueConnection, TopicConnection {
  final Provider provider;
  final Login login;
  final Links links;
  final OwnerLink owner;
  final int prefetch;

  /** How many JMSContexts share it. */
  final AtomicInteger contexts = new AtomicInteger();

  private final Domain domain;
  private final Mutex mutex = new Mutex();
  private final DelayedTask healthCheck = new DelayedTask(this::checkHealth);
  private final Set<JmsqSession> sessions = ConcurrentHashMap.newKeySet();
  private final AtomicBoolean inOutage = new AtomicBoolean();
  private final ExecutorService reports = Threads.serial("exceptions");
  private volatile ExceptionListener exceptionListener;
  private volatile String origin;
  private volatile boolean used;
  private volatile boolean started;
  private volatile boolean closing;
  private volatile boolean closed;

  JmsqConnection(Provider provider, Login login, Domain domain, ThreadTransactions application) {
    String clientId = provider.settings.clientId;
    this.provider = provider;
    this.login = login;
    this.domain = domain;
    this.prefetch = provider.settings.prefetch;
    this.links = new Links(login, application);
    this.owner = new OwnerLink(links, clientId, this::reportOutage);
    this.origin = originOf(clientId);
  }

  /** Throws if its consumers would not get sessions of their own. */
  public void checkCanConsume() throws JMSException {
    links.checkCanHold();
  }

  AllowList allowList() {
    return provider.allowList();
  }

  /** What marks this connection's publishes, or null if no noLocal subscription can care. */
  String origin() {
    return origin;
  }

  /** A selector's condition that leaves out what this connection publishes from now on. */
  synchronized String notLocal() {
    if (origin == null) {
      origin = UUID.randomUUID().toString();
    }
    return "(%1$s IS NULL OR %1$s <> '%2$s')".formatted(Codec.ORIGIN, origin);
  }

  private static String originOf(String clientId) {
    return clientId == null
        ? null
        : UUID.nameUUIDFromBytes(clientId.getBytes(StandardCharsets.UTF_8)).toString();
  }

  boolean isStarted() {
    return started;
  }

  boolean isClosing() {
    return closing;
  }

  void forget(JmsqSession session) {
    sessions.remove(session);
  }

  /** Tells the ExceptionListener, on a thread of its own, where it is free to close or to wait. */
  void report(JMSException error) {
    ExceptionListener listener = exceptionListener;
    if (closing) {
      return;
    }
    if (listener == null) {
      Threads.LOG.log(
          Level.WARNING, "A JMS connection with no ExceptionListener met an error", error);
      return;
    }
    try {
      reports.execute(() -> listener.onException(error));
    } catch (RejectedExecutionException e) {
      Threads.LOG.log(Level.DEBUG, "An error came as the connection closed", error);
    }
  }

  /** Reports the first of the many errors that one failure causes. */
  void reportOutage(JMSException error) {
    if (inOutage.compareAndSet(false, true)) {
      report(error);
    }
  }

  /**
   * Call this when the server has answered. The owner link may have died unnoticed in the outage.
   */
  void recoverFromOutage() {
    if (inOutage.get()) {
      checkHealth();
    }
  }

  /** The same on another thread, since it may have to wait. */
  void checkHealthSoon() {
    if (owner.wasOpened()) {
      healthCheck.planIn(0);
    } else {
      inOutage.set(false);
    }
  }

  private void checkHealth() {
    try {
      owner.check();
      inOutage.set(false);
    } catch (JMSException e) {
      reportOutage(e);
    }
  }

  JmsqSession newSession(int mode, Domain sessionDomain) throws JMSException {
    JmsqSession.checkMode(mode);
    return adopt(new JmsqSession(this, mode, sessionDomain));
  }

  <T extends JmsqSession> T adopt(T session) throws JMSException {
    mutex.run(
        () -> {
          use();
          sessions.add(session);
        });
    return session;
  }

  private static int modeOf(boolean transacted, int acknowledgeMode) {
    if (!transacted && acknowledgeMode == Session.SESSION_TRANSACTED) {
      return Session.AUTO_ACKNOWLEDGE; // as tutorials write createSession(false, 0)
    }
    return transacted ? Session.SESSION_TRANSACTED : acknowledgeMode;
  }

  /** Throws if the caller is one of the connection's callbacks, for which a close would wait. */
  void checkMayClose() throws IllegalStateException {
    for (JmsqSession session : sessions) {
      session.checkMayClose();
    }
  }

  /** After any use, the client id can no longer be set. */
  private void use() throws IllegalStateException {
    checkOpen();
    used = true;
  }

  private void checkOpen() throws IllegalStateException {
    if (closed) {
      throw new IllegalStateException("The connection is closed.");
    }
  }

  private ConnectionConsumer consume(
      Domain needed, ServerSessionPool pool, JmsqConnectionConsumer.Opener opener)
      throws JMSException {
    use();
    domain.require(needed);
    return JmsqConnectionConsumer.start(
        newSession(Session.CLIENT_ACKNOWLEDGE, Domain.BOTH), opener, pool);
  }

  private void closeNow() {
    // Until the last listener has returned, all of them have the full use of the connection.
    sessions.forEach(JmsqSession::awaitStop);
    mutex.run(() -> closed = true);
    sessions.forEach(JmsqSession::closeNow);
    owner.close();
  }

  private void abandon() {
    links.hangUp();
    sessions.forEach(JmsqSession::abandon);
  }

  @Override
  public Session createSession() throws JMSException {
    return createSession(Session.AUTO_ACKNOWLEDGE);
  }

  @Override
  public Session createSession(int mode) throws JMSException {
    return newSession(mode, Domain.BOTH);
  }

  @Override
  public Session createSession(boolean transacted, int acknowledgeMode) throws JMSException {
    return createSession(modeOf(transacted, acknowledgeMode));
  }

  @Override
  public QueueSession createQueueSession(boolean transacted, int acknowledgeMode)
      throws JMSException {
    return newSession(modeOf(transacted, acknowledgeMode), Domain.QUEUES);
  }

  @Override
  public TopicSession createTopicSession(boolean transacted, int acknowledgeMode)
      throws JMSException {
    return newSession(modeOf(transacted, acknowledgeMode), Domain.TOPICS);
  }

  @Override
  public String getClientID() throws JMSException {
    checkOpen();
    return owner.clientId();
  }

  @Override
  public void setClientID(String id) throws JMSException {
    mutex.run(() -> claim(id));
  }

  private void claim(String id) throws JMSException {
    checkOpen();
    if (used || owner.clientId() != null) {
      throw new IllegalStateException(
          "A client id can be set only once, and before any other use of the connection.");
    }
    if (id == null || id.isEmpty() || !Escapes.isStorable(id)) {
      throw new InvalidClientIDException("A client id must have whole characters, other than NUL.");
    }
    owner.claim(id);
    origin = originOf(id);
  }

  @Override
  public ConnectionMetaData getMetaData() throws JMSException {
    checkOpen();
    return new JmsqMetaData();
  }

  @Override
  public ExceptionListener getExceptionListener() throws JMSException {
    checkOpen();
    return exceptionListener;
  }

  @Override
  public void setExceptionListener(ExceptionListener listener) throws JMSException {
    use();
    exceptionListener = listener;
    if (listener != null) {
      login.notifier.start();
    }
  }

  @Override
  public void start() throws JMSException {
    use();
    started = true;
    sessions.forEach(session -> session.wakeup.wake());
  }

  @Override
  public void stop() throws JMSException {
    use();
    for (JmsqSession session : sessions) {
      session.checkNotInListener("stop its connection");
    }
    started = false;
    sessions.forEach(JmsqSession::awaitStop);
  }

  @Override
  public void close() throws JMSException {
    if (closed) {
      return;
    }
    checkMayClose();
    closing = true;
    CloseLimit.run(links::isAnyStuck, this::abandon, this::closeNow);
    reports.shutdown();
    provider.forget(this);
  }

  @Override
  public ConnectionConsumer createConnectionConsumer(
      Destination destination, String selector, ServerSessionPool pool, int maxMessages)
      throws JMSException {
    return consume(domain, pool, session -> session.createConsumer(destination, selector));
  }

  @Override
  public ConnectionConsumer createConnectionConsumer(
      Queue queue, String selector, ServerSessionPool pool, int maxMessages) throws JMSException {
    return consume(Domain.QUEUES, pool, session -> session.createConsumer(queue, selector));
  }

  @Override
  public ConnectionConsumer createConnectionConsumer(
      Topic topic, String selector, ServerSessionPool pool, int maxMessages) throws JMSException {
    return consume(Domain.TOPICS, pool, session -> session.createConsumer(topic, selector));
  }

  @Override
  public ConnectionConsumer createSharedConnectionConsumer(
      Topic topic, String name, String selector, ServerSessionPool pool, int maxMessages)
      throws JMSException {
    return consume(
        Domain.TOPICS, pool, session -> session.createSharedConsumer(topic, name, selector));
  }

  @Override
  public ConnectionConsumer createDurableConnectionConsumer(
      Topic topic, String name, String selector, ServerSessionPool pool, int maxMessages)
      throws JMSException {
    return consume(
        Domain.TOPICS,
        pool,
        session -> session.createDurableConsumer(topic, name, selector, false));
  }

  @Override
  public ConnectionConsumer createSharedDurableConnectionConsumer(
      Topic topic, String name, String selector, ServerSessionPool pool, int maxMessages)
      throws JMSException {
    return consume(
        Domain.TOPICS, pool, session -> session.createSharedDurableConsumer(topic, name, selector));
  }
}
