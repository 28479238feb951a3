package jmsq.client;

import jakarta.jms.BytesMessage;
import jakarta.jms.CompletionListener;
import jakarta.jms.Destination;
import jakarta.jms.IllegalStateException;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageListener;
import jakarta.jms.MessageProducer;
import jakarta.jms.ObjectMessage;
import jakarta.jms.Queue;
import jakarta.jms.QueueBrowser;
import jakarta.jms.QueueReceiver;
import jakarta.jms.QueueSender;
import jakarta.jms.QueueSession;
import jakarta.jms.StreamMessage;
import jakarta.jms.TemporaryQueue;
import jakarta.jms.TemporaryTopic;
import jakarta.jms.TextMessage;
import jakarta.jms.Topic;
import jakarta.jms.TopicPublisher;
import jakarta.jms.TopicSession;
import jakarta.jms.TopicSubscriber;
import java.io.Serializable;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import jmsq.message.Codec;
import jmsq.message.JmsqBytesMessage;
import jmsq.message.JmsqDestination;
import jmsq.message.JmsqMapMessage;
import jmsq.message.JmsqMessage;
import jmsq.message.JmsqObjectMessage;
import jmsq.message.JmsqStreamMessage;
import jmsq.message.JmsqTextMessage;
import jmsq.sql.Dispatch;
import jmsq.sql.Envelope;
import jmsq.sql.Link;
import jmsq.sql.MessageSql;
import jmsq.sql.Selectors;
import jmsq.sql.Subscription;

/** A JMS session. It is for one thread at a time, which may be its listeners'; any may close it. */
final class JmsqSession implements QueueSession, TopicSession {
  final JmsqConnection connection;
  final int mode;
  final UnitOfWork work;
  final DeliveryGate gate;
  final Doorbell bell = new Doorbell();
  final Dispatcher dispatcher = new Dispatcher(this);
  final AsyncSends asyncSends = new AsyncSends();

  private final Domain domain;
  private final List<JmsqMessageConsumer> consumers = new CopyOnWriteArrayList<>();
  private volatile boolean closing; // no delivery begins
  private volatile boolean closed; // and none is under way

  JmsqSession(JmsqConnection connection, int mode, Domain domain) {
    this.connection = connection;
    this.mode = mode;
    this.domain = domain;
    this.work = new UnitOfWork(connection.login, connection.home, mode == SESSION_TRANSACTED);
    this.gate = new DeliveryGate(() -> connection.isStarted() && !isClosing());
  }

  static void checkMode(int mode) throws JMSException {
    if (mode < SESSION_TRANSACTED || mode > DUPS_OK_ACKNOWLEDGE) {
      throw new JMSException(
          "Session mode "
              + mode
              + " is not known. Use AUTO_ACKNOWLEDGE, CLIENT_ACKNOWLEDGE, DUPS_OK_ACKNOWLEDGE or SESSION_TRANSACTED.");
    }
  }

  boolean acknowledgesAutomatically() {
    return mode == AUTO_ACKNOWLEDGE || mode == DUPS_OK_ACKNOWLEDGE;
  }

  /** Sends for a producer: asynchronously if there is a listener. */
  void send(
      Destination destination, Message message, SendOptions options, CompletionListener listener)
      throws JMSException {
    checkOpen();
    Dispatch how = options.to(JmsqDestination.from(destination));
    Envelope what = Codec.encode(message, how.topic() ? connection.origin() : null);
    java.sql.Connection joined = connection.currentTransaction();
    Unchecked.Action send =
        () ->
            Codec.stamp(
                message,
                destination,
                how.persistent(),
                how.priority(),
                joined == null
                    ? work.send(how, what)
                    : MessageSql.send(new Link(joined), how, what));
    if (listener != null && joined == null) {
      asyncSends.submit(() -> complete(send, message, listener));
      return;
    }
    asyncSends.awaitAll();
    send.run();
    if (listener != null) {
      asyncSends.submit(() -> listener.onCompletion(message));
    }
  }

  private static void complete(
      Unchecked.Action send, Message message, CompletionListener listener) {
    try {
      send.run();
    } catch (JMSException | RuntimeException e) {
      listener.onException(message, e);
      return;
    }
    listener.onCompletion(message);
  }

  void acknowledge() throws JMSException {
    checkOpen();
    if (mode == CLIENT_ACKNOWLEDGE) {
      work.acknowledgeAll();
    }
  }

  /** Runs a statement that changes nothing, without borrowing a connection if one is at hand. */
  <T> T onAnyLink(Link.Call<T> call) throws JMSException {
    return connection.currentTransaction() == null
        ? work.onSpareLink(call)
        : connection.onAnyLink(call);
  }

  /** Sleeps until one of the consumers may have a message, or a ring after those counted. */
  void sleep(List<JmsqMessageConsumer> waiting, long rings, long nanos)
      throws InterruptedException {
    if (!gate.isOpen()) {
      waiting.forEach(consumer -> consumer.lookout.passOn());
      bell.await(rings, nanos);
      return;
    }
    try {
      long shortest = nanos;
      for (JmsqMessageConsumer consumer : waiting) {
        shortest = Math.min(shortest, consumer.lookout.beginSleep());
      }
      bell.await(rings, shortest);
    } finally {
      waiting.forEach(consumer -> consumer.lookout.endSleep());
    }
  }

  List<JmsqMessageConsumer> listeningConsumers() {
    return consumers.stream().filter(JmsqMessageConsumer::isListening).toList();
  }

  void forget(JmsqMessageConsumer consumer) {
    consumers.remove(consumer);
  }

  boolean isClosing() {
    return closing || connection.isClosing();
  }

  /** Once the gate is shut, waits for what is under way. */
  void awaitStop() {
    bell.ring();
    gate.awaitDeliveries(null);
    work.returnAhead(null);
  }

  void checkOpen() throws IllegalStateException {
    if (closed) {
      throw new IllegalStateException("The session is closed.");
    }
  }

  void checkMayClose() throws IllegalStateException {
    checkNotInListener("close its session or connection");
    checkNotInCompletion("close its session or connection");
  }

  void checkNotInListener(String action) throws IllegalStateException {
    if (dispatcher.isCurrentThread()) {
      throw new IllegalStateException(
          "A MessageListener cannot " + action + ". Do it from another thread.");
    }
  }

  void checkNotInCompletion(String action) throws IllegalStateException {
    if (asyncSends.isCurrentThread()) {
      throw new IllegalStateException(
          "A CompletionListener cannot " + action + ". Do it from another thread.");
    }
  }

  private void require(Domain needed) throws IllegalStateException {
    checkOpen();
    domain.require(needed);
  }

  private void prepareToEndTransaction() throws JMSException {
    if (!getTransacted()) {
      throw new IllegalStateException("The session is not transacted.");
    }
    checkNotInCompletion("end its session's transaction");
    asyncSends.awaitAll();
  }

  private <T> T ifOpen(T message) throws IllegalStateException {
    checkOpen();
    return message;
  }

  private JmsqMessageConsumer consume(
      Destination destination, String givenSelector, boolean noLocal) throws JMSException {
    checkOpen();
    JmsqDestination own = JmsqDestination.from(destination);
    if (own.isTopic()) {
      return subscribe(destination, null, false, false, givenSelector, noLocal);
    }
    String selector = Selectors.normalize(givenSelector);
    Link.Call<Void> check = link -> MessageSql.checkReceive(link, own.name(), selector);
    Source source;
    if (own.isTemporary()) {
      connection.home.temporary(own.name());
      connection.home.call(check);
      source = connection.home.consumeTemporary(own.name());
    } else {
      onAnyLink(check);
      source = new Source(own.name(), null, false);
    }
    return adopt(new JmsqMessageConsumer(this, destination, source, selector, false));
  }

  private JmsqMessageConsumer subscribe(
      Destination destination,
      String name,
      boolean durable,
      boolean shared,
      String givenSelector,
      boolean noLocal)
      throws JMSException {
    JmsqDestination topic = JmsqDestination.from(destination);
    String selector = Selectors.normalize(givenSelector);
    if (topic.isTemporary()) {
      if (name != null) {
        throw new InvalidDestinationException(
            "A subscription to a temporary topic can be neither durable nor shared.");
      }
      connection.home.temporary(topic.name());
    }
    String filter = noLocal ? Selectors.and(selector, connection.notLocal()) : selector;
    Source source =
        connection.home.subscribe(new Subscription(topic.name(), name, durable, shared, filter));
    return adopt(new JmsqMessageConsumer(this, destination, source, selector, noLocal));
  }

  /** A close on another thread either sees the new consumer, or is seen here. */
  private JmsqMessageConsumer adopt(JmsqMessageConsumer consumer) throws IllegalStateException {
    consumers.add(consumer);
    if (closed) {
      consumer.close();
    }
    return ifOpen(consumer);
  }

  private String subscriptionName(String name, boolean durable) throws JMSException {
    require(Domain.TOPICS);
    return SubscriptionNames.of(connection.home.clientId(), name, durable);
  }

  private JmsqMessageProducer produce(Destination destination) throws JMSException {
    checkOpen();
    if (destination != null) {
      JmsqDestination.from(destination);
    }
    return new JmsqMessageProducer(this, destination);
  }

  private static JMSException noSessionListener() {
    return new JMSException(
        "A session's own listener is for application servers, and jmsq has none. Set a listener on a consumer.");
  }

  @Override
  public boolean getTransacted() throws JMSException {
    return getAcknowledgeMode() == SESSION_TRANSACTED;
  }

  @Override
  public int getAcknowledgeMode() throws JMSException {
    checkOpen();
    return mode;
  }

  @Override
  public void commit() throws JMSException {
    prepareToEndTransaction();
    work.commit();
  }

  @Override
  public void rollback() throws JMSException {
    prepareToEndTransaction();
    work.rollback();
  }

  @Override
  public void recover() throws JMSException {
    if (getTransacted()) {
      throw new IllegalStateException("A transacted session cannot recover. Call rollback().");
    }
    work.rollback();
  }

  @Override
  public void close() throws JMSException {
    if (closed) {
      return;
    }
    checkMayClose();
    closing = true;
    awaitStop();
    asyncSends.close();
    closed = true;
    work.close();
    consumers.forEach(JmsqMessageConsumer::close);
    dispatcher.awaitEnd();
    connection.forget(this);
  }

  @Override
  public Message createMessage() throws JMSException {
    return ifOpen(new JmsqMessage());
  }

  @Override
  public BytesMessage createBytesMessage() throws JMSException {
    return ifOpen(new JmsqBytesMessage());
  }

  @Override
  public MapMessage createMapMessage() throws JMSException {
    return ifOpen(new JmsqMapMessage());
  }

  @Override
  public StreamMessage createStreamMessage() throws JMSException {
    return ifOpen(new JmsqStreamMessage());
  }

  @Override
  public ObjectMessage createObjectMessage() throws JMSException {
    return ifOpen(new JmsqObjectMessage());
  }

  @Override
  public ObjectMessage createObjectMessage(Serializable object) throws JMSException {
    ObjectMessage message = createObjectMessage();
    message.setObject(object);
    return message;
  }

  @Override
  public TextMessage createTextMessage() throws JMSException {
    return createTextMessage(null);
  }

  @Override
  public TextMessage createTextMessage(String text) throws JMSException {
    return ifOpen(new JmsqTextMessage(text));
  }

  @Override
  public Queue createQueue(String name) throws JMSException {
    require(Domain.QUEUES);
    return (Queue) JmsqDestination.named(name, false);
  }

  @Override
  public TemporaryQueue createTemporaryQueue() throws JMSException {
    require(Domain.QUEUES);
    return (TemporaryQueue) connection.home.createTemporary(false);
  }

  @Override
  public Topic createTopic(String name) throws JMSException {
    require(Domain.TOPICS);
    return (Topic) JmsqDestination.named(name, true);
  }

  @Override
  public TemporaryTopic createTemporaryTopic() throws JMSException {
    require(Domain.TOPICS);
    return (TemporaryTopic) connection.home.createTemporary(true);
  }

  @Override
  public MessageProducer createProducer(Destination destination) throws JMSException {
    return produce(destination);
  }

  @Override
  public QueueSender createSender(Queue queue) throws JMSException {
    return produce(queue);
  }

  @Override
  public TopicPublisher createPublisher(Topic topic) throws JMSException {
    return produce(topic);
  }

  @Override
  public MessageConsumer createConsumer(Destination destination) throws JMSException {
    return consume(destination, null, false);
  }

  @Override
  public MessageConsumer createConsumer(Destination destination, String selector)
      throws JMSException {
    return consume(destination, selector, false);
  }

  @Override
  public MessageConsumer createConsumer(Destination destination, String selector, boolean noLocal)
      throws JMSException {
    return consume(destination, selector, noLocal);
  }

  @Override
  public QueueReceiver createReceiver(Queue queue) throws JMSException {
    return consume(queue, null, false);
  }

  @Override
  public QueueReceiver createReceiver(Queue queue, String selector) throws JMSException {
    return consume(queue, selector, false);
  }

  @Override
  public TopicSubscriber createSubscriber(Topic topic) throws JMSException {
    return consume(topic, null, false);
  }

  @Override
  public TopicSubscriber createSubscriber(Topic topic, String selector, boolean noLocal)
      throws JMSException {
    return consume(topic, selector, noLocal);
  }

  @Override
  public MessageConsumer createSharedConsumer(Topic topic, String name) throws JMSException {
    return createSharedConsumer(topic, name, null);
  }

  @Override
  public MessageConsumer createSharedConsumer(Topic topic, String name, String selector)
      throws JMSException {
    return subscribe(topic, subscriptionName(name, false), false, true, selector, false);
  }

  @Override
  public MessageConsumer createSharedDurableConsumer(Topic topic, String name) throws JMSException {
    return createSharedDurableConsumer(topic, name, null);
  }

  @Override
  public MessageConsumer createSharedDurableConsumer(Topic topic, String name, String selector)
      throws JMSException {
    return subscribe(topic, subscriptionName(name, true), true, true, selector, false);
  }

  @Override
  public TopicSubscriber createDurableSubscriber(Topic topic, String name) throws JMSException {
    return createDurableSubscriber(topic, name, null, false);
  }

  @Override
  public TopicSubscriber createDurableSubscriber(
      Topic topic, String name, String selector, boolean noLocal) throws JMSException {
    String fullName = subscriptionName(name, true);
    JmsqDestination.from(topic);
    if (connection.home.clientId() == null) {
      throw new IllegalStateException(
          "An unshared durable subscription needs a client id. Set one, or use createSharedDurableConsumer.");
    }
    return subscribe(topic, fullName, true, false, selector, noLocal);
  }

  @Override
  public MessageConsumer createDurableConsumer(Topic topic, String name) throws JMSException {
    return createDurableSubscriber(topic, name);
  }

  @Override
  public MessageConsumer createDurableConsumer(
      Topic topic, String name, String selector, boolean noLocal) throws JMSException {
    return createDurableSubscriber(topic, name, selector, noLocal);
  }

  @Override
  public void unsubscribe(String name) throws JMSException {
    connection.home.unsubscribe(subscriptionName(name, true));
  }

  @Override
  public QueueBrowser createBrowser(Queue queue) throws JMSException {
    return createBrowser(queue, null);
  }

  @Override
  public QueueBrowser createBrowser(Queue queue, String selector) throws JMSException {
    require(Domain.QUEUES);
    return new JmsqQueueBrowser(this, queue, selector);
  }

  @Override
  public MessageListener getMessageListener() throws JMSException {
    checkOpen();
    return null;
  }

  @Override
  public void setMessageListener(MessageListener listener) throws JMSException {
    checkOpen();
    throw noSessionListener();
  }

  @Override
  public void run() {
    Unchecked.run(
        () -> {
          throw noSessionListener();
        });
  }
}
