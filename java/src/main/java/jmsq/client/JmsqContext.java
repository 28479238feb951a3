package jmsq.client;

import jakarta.jms.BytesMessage;
import jakarta.jms.ConnectionMetaData;
import jakarta.jms.Destination;
import jakarta.jms.ExceptionListener;
import jakarta.jms.IllegalStateRuntimeException;
import jakarta.jms.JMSConsumer;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.JMSProducer;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.ObjectMessage;
import jakarta.jms.Queue;
import jakarta.jms.QueueBrowser;
import jakarta.jms.Session;
import jakarta.jms.StreamMessage;
import jakarta.jms.TemporaryQueue;
import jakarta.jms.TemporaryTopic;
import jakarta.jms.TextMessage;
import jakarta.jms.Topic;
import java.io.Serializable;
import java.util.concurrent.atomic.AtomicBoolean;
import jmsq.threads.Mutex;

/**
 * A connection and a session, as the simplified API has them. It is for one thread at a time; any
 * may start, stop or close it.
 */
class JmsqContext implements JMSContext {
  /** In place of a session mode: the application's JDBC transaction settles everything. */
  static final int JOINED = -1;

  private final JmsqConnection connection;
  private final boolean joined;
  private final int mode;
  private final Mutex mutex = new Mutex();
  private JmsqSession session; // made at first use, so that a client id can be set before
  private final AtomicBoolean closed = new AtomicBoolean();
  private boolean autoStart = true;

  private interface SessionCall<T> {
    T on(JmsqSession session) throws JMSException;
  }

  JmsqContext(JmsqConnection connection, int mode) {
    this.connection = connection;
    this.joined = mode == JOINED;
    this.mode = joined ? SESSION_TRANSACTED : mode;
    connection.contexts.incrementAndGet();
  }

  JmsqSession newSession() throws JMSException {
    return connection.newSession(mode, Domain.BOTH);
  }

  JmsqSession session() {
    return mutex.get(
        () -> {
          checkOpen();
          if (session == null) {
            session = Unchecked.get(this::newSession);
          }
          return session;
        });
  }

  private <T> T inSession(SessionCall<T> call) {
    return Unchecked.get(() -> call.on(session()));
  }

  private JmsqConnection connection() {
    checkOpen();
    return connection;
  }

  private JMSConsumer consumer(SessionCall<MessageConsumer> create) {
    JmsqMessageConsumer consumer = (JmsqMessageConsumer) inSession(create);
    if (autoStart) {
      start();
    }
    return new JmsqConsumer(consumer, joined);
  }

  private void checkOpen() {
    if (closed.get()) {
      throw new IllegalStateRuntimeException("The context is closed.");
    }
  }

  private void checkNotJoined(String remedy) {
    if (joined) {
      throw new IllegalStateRuntimeException(
          "This context is part of a JDBC transaction. " + remedy);
    }
  }

  @Override
  public void close() {
    JmsqSession own = mutex.get(() -> session);
    Unchecked.run(
        () -> {
          if (own != null) {
            own.close();
          }
          if (closed.compareAndSet(false, true) && connection.contexts.decrementAndGet() == 0) {
            connection.close();
          }
        });
  }

  @Override
  public JMSContext createContext(int sessionMode) {
    checkNotJoined("Ask the factory for another context.");
    Unchecked.run(() -> JmsqSession.checkMode(sessionMode));
    return new JmsqContext(connection(), sessionMode);
  }

  @Override
  public JMSProducer createProducer() {
    return new JmsqProducer(session());
  }

  @Override
  public String getClientID() {
    return Unchecked.get(connection()::getClientID);
  }

  @Override
  public ConnectionMetaData getMetaData() {
    return Unchecked.get(connection()::getMetaData);
  }

  @Override
  public ExceptionListener getExceptionListener() {
    return Unchecked.get(connection()::getExceptionListener);
  }

  @Override
  public void setClientID(String id) {
    Unchecked.run(() -> connection().setClientID(id));
  }

  @Override
  public void setExceptionListener(ExceptionListener listener) {
    Unchecked.run(() -> connection().setExceptionListener(listener));
  }

  @Override
  public void start() {
    Unchecked.run(connection()::start);
  }

  @Override
  public void stop() {
    Unchecked.run(connection()::stop);
  }

  @Override
  public boolean getAutoStart() {
    checkOpen();
    return autoStart;
  }

  @Override
  public void setAutoStart(boolean autoStart) {
    checkOpen();
    this.autoStart = autoStart;
  }

  @Override
  public boolean getTransacted() {
    return getSessionMode() == SESSION_TRANSACTED;
  }

  @Override
  public int getSessionMode() {
    checkOpen();
    return mode;
  }

  @Override
  public void commit() {
    checkNotJoined("Commit the JDBC connection.");
    Unchecked.run(session()::commit);
  }

  @Override
  public void rollback() {
    checkNotJoined("Roll back the JDBC connection.");
    Unchecked.run(session()::rollback);
  }

  @Override
  public void recover() {
    Unchecked.run(session()::recover);
  }

  @Override
  public void acknowledge() {
    Unchecked.run(session()::acknowledge);
  }

  @Override
  public void unsubscribe(String name) {
    Unchecked.run(() -> session().unsubscribe(name));
  }

  @Override
  public Message createMessage() {
    return inSession(Session::createMessage);
  }

  @Override
  public BytesMessage createBytesMessage() {
    return inSession(Session::createBytesMessage);
  }

  @Override
  public MapMessage createMapMessage() {
    return inSession(Session::createMapMessage);
  }

  @Override
  public StreamMessage createStreamMessage() {
    return inSession(Session::createStreamMessage);
  }

  @Override
  public ObjectMessage createObjectMessage() {
    return inSession(Session::createObjectMessage);
  }

  @Override
  public TextMessage createTextMessage() {
    return inSession(Session::createTextMessage);
  }

  @Override
  public ObjectMessage createObjectMessage(Serializable object) {
    return inSession(own -> own.createObjectMessage(object));
  }

  @Override
  public TextMessage createTextMessage(String text) {
    return inSession(own -> own.createTextMessage(text));
  }

  @Override
  public Queue createQueue(String name) {
    return inSession(own -> own.createQueue(name));
  }

  @Override
  public TemporaryQueue createTemporaryQueue() {
    return inSession(Session::createTemporaryQueue);
  }

  @Override
  public Topic createTopic(String name) {
    return inSession(own -> own.createTopic(name));
  }

  @Override
  public TemporaryTopic createTemporaryTopic() {
    return inSession(Session::createTemporaryTopic);
  }

  @Override
  public QueueBrowser createBrowser(Queue queue) {
    return inSession(own -> own.createBrowser(queue));
  }

  @Override
  public QueueBrowser createBrowser(Queue queue, String selector) {
    return inSession(own -> own.createBrowser(queue, selector));
  }

  @Override
  public JMSConsumer createConsumer(Destination destination) {
    return consumer(own -> own.createConsumer(destination));
  }

  @Override
  public JMSConsumer createConsumer(Destination destination, String selector) {
    return consumer(own -> own.createConsumer(destination, selector));
  }

  @Override
  public JMSConsumer createConsumer(Destination destination, String selector, boolean noLocal) {
    return consumer(own -> own.createConsumer(destination, selector, noLocal));
  }

  @Override
  public JMSConsumer createDurableConsumer(Topic topic, String name) {
    return consumer(own -> own.createDurableConsumer(topic, name));
  }

  @Override
  public JMSConsumer createDurableConsumer(
      Topic topic, String name, String selector, boolean noLocal) {
    return consumer(own -> own.createDurableConsumer(topic, name, selector, noLocal));
  }

  @Override
  public JMSConsumer createSharedConsumer(Topic topic, String name) {
    return consumer(own -> own.createSharedConsumer(topic, name));
  }

  @Override
  public JMSConsumer createSharedConsumer(Topic topic, String name, String selector) {
    return consumer(own -> own.createSharedConsumer(topic, name, selector));
  }

  @Override
  public JMSConsumer createSharedDurableConsumer(Topic topic, String name) {
    return consumer(own -> own.createSharedDurableConsumer(topic, name));
  }

  @Override
  public JMSConsumer createSharedDurableConsumer(Topic topic, String name, String selector) {
    return consumer(own -> own.createSharedDurableConsumer(topic, name, selector));
  }
}
