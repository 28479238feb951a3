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
import java.lang.System.Logger.Level;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Consumer;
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
import jmsq.sql.Errors;
import jmsq.sql.Link;
import jmsq.sql.MessageSql;
import jmsq.sql.Outgoing;
import jmsq.sql.Selectors;
import jmsq.sql.Stamp;
import jmsq.sql.Subscription;
import jmsq.threads.Threads;

/** A JMS session. It is for one thread at a time, which may be its listeners'; any may close it. */
class JmsqSession implements QueueSession, TopicSession {
  final JmsqConnection connection;
  final int mode;
  final Links links;
  final Holdings holdings;
  final DeliveryGate gate;
  final AsyncSends asyncSends;
  final Wakeup wakeup = new Wakeup();
  final Dispatcher dispatcher = new Dispatcher(this);
  final SessionListener sessionListener = new SessionListener(this);

  private final Domain domain;
  private final LocalTransaction local; // null unless it is transacted
  private final Transaction own;
  private final List<JmsqMessageConsumer> consumers = new CopyOnWriteArrayList<>();
  private volatile boolean closing; // no delivery begins
  private volatile boolean closed; // and none is under way

  JmsqSession(JmsqConnection connection, int mode, Domain domain) {
    this.connection = connection;
    this.mode = mode;
    this.domain = domain;
    this.links = connection.links.forSession();
    this.holdings = new Holdings(connection, links, mode == DUPS_OK_ACKNOWLEDGE);
    this.local = mode == SESSION_TRANSACTED ? new LocalTransaction(connection, holdings) : null;
    this.own = local != null ? local : new NoTransaction(holdings);
    this.asyncSends = new AsyncSends(links);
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

  /** What the calling thread's sends and receives are part of. */
  Transaction transaction() throws JMSException {
    Link joined = connection.links.joined();
    return joined == null ? ownTransaction() : new JoinedTransaction(joined, connection.owner);
  }

  /** The same for a thread that has no transaction of the application's. */
  Transaction ownTransaction() {
    return own;
  }

  /** Sends for a producer: asynchronously if there is a listener. */
  void send(
      Destination destination, Message message, SendOptions options, CompletionListener listener)
      throws JMSException {
    checkOpen();
    Dispatch how = options.to(JmsqDestination.from(destination));
    Envelope what = Codec.encode(message, how.topic() ? connection.origin() : null);
    Transaction transaction = transaction();
    Consumer<Stamp> stamping =
        stamp ->
            Unchecked.run(
                () -> Codec.stamp(message, destination, how.persistent(), how.priority(), stamp));
    if (listener == null) {
      asyncSends.awaitAll();
      stamping.accept(transaction.send(how, what));
    } else if (transaction instanceof NoTransaction) {
      asyncSends.send(
          new Outgoing(how, what, null),
          stamping.andThen(stamp -> listener.onCompletion(message)),
          error -> listener.onException(message, error));
    } else {
      if (transaction != local) {
        asyncSends.awaitAll(); // earlier ones may be from before the transaction
      }
      // An error is thrown, since a callback could not keep the caller from committing the rest.
      stamping.accept(transaction.send(how, what));
      asyncSends.callBack(() -> listener.onCompletion(message));
    }
    connection.owner.sent(what, transaction);
  }

  /** Makes the application's message, after which the delivery keeps no content. */
  JmsqMessage decode(Delivery delivery) throws JMSException {
    JmsqMessage message = null;
    try {
      message =
          Codec.decode(
              delivery.handOver(), delivery.source.subscription != null, connection.allowList());
      message.setReceipt(new SessionReceipt(this, delivery));
      return message;
    } catch (OutOfMemoryError e) {
      throw Errors.tooLargeForHeap(e);
    } finally {
      if (message == null) {
        transaction().failUnseen(holdings, delivery);
      }
    }
  }

  /** Calls a listener, and then settles its message if that is the session's business. */
  void deliver(MessageListener listener, Message message, Delivery delivery) {
    if (!call(listener, message) && acknowledgesAutomatically() && holdings.isDelivered(delivery)) {
      holdings.fail(List.of(delivery));
    } else if (acknowledgesAutomatically()) {
      holdings.handled(delivery);
    }
  }

  /** Says whether it returned normally. */
  static boolean call(MessageListener listener, Message message) {
    try {
      listener.onMessage(message);
      return true;
    } catch (Throwable e) { // whatever it is, the session's other messages must still be delivered
      Threads.LOG.log(Level.WARNING, "A MessageListener threw for " + message, e);
      return false;
    } finally {
      Thread.interrupted();
    }
  }

  void acknowledge() throws JMSException {
    checkOpen();
    if (mode == CLIENT_ACKNOWLEDGE) {
      holdings.acknowledgeDelivered();
    }
  }

  /** Runs a statement that changes nothing, without borrowing a connection if one is at hand. */
  <T> T onAnyLink(Link.Call<T> call) throws JMSException {
    Link joined = connection.links.joined();
    return joined == null ? holdings.onSpareLink(call) : call.on(joined);
  }

  /** Sleeps until one of the consumers may have a message, or a wake-up after those counted. */
  void sleep(List<JmsqMessageConsumer> waiting, long wakeups, long nanos)
      throws InterruptedException {
    if (!gate.isOpen()) {
      waiting.forEach(consumer -> consumer.poller.passOn());
      wakeup.await(wakeups, nanos);
      return;
    }
    try {
      long shortest = nanos;
      for (JmsqMessageConsumer consumer : waiting) {
        shortest = Math.min(shortest, consumer.poller.beginSleep());
      }
      wakeup.await(wakeups, shortest);
    } finally {
      waiting.forEach(consumer -> consumer.poller.endSleep());
    }
  }

  List<JmsqMessageConsumer> listeningConsumers() {
    return consumers.stream().filter(JmsqMessageConsumer::isListening).toList();
  }

  void forget(JmsqMessageConsumer consumer) {
    consumers.remove(consumer);
  }

  boolean isClosed() {
    return closed;
  }

  boolean isClosing() {
    return closing || connection.isClosing();
  }

  /** Once the gate is shut, waits for what is under way. */
  void awaitStop() {
    wakeup.wake();
    gate.awaitDeliveries(null);
    holdings.returnAhead(null);
  }

  /** Whether a call to the server that a close may have to wait for has taken too long. */
  boolean isStuck() {
    return links.isAnyStuck() || connection.owner.isStuck();
  }

  /** Ends the waits of a consumer's close that has taken too long. The session can go on. */
  void abandonDeliveries() {
    gate.abandon();
    holdings.hangUp();
    links.hangUpIfStuck();
    connection.owner.hangUpIfStuck();
  }

  /** The same for a close of the session. */
  void abandon() {
    links.hangUp();
    asyncSends.abandon();
    abandonDeliveries();
  }

  void closeNow() {
    closing = true;
    awaitStop();
    asyncSends.awaitAll();
    closed = true;
    if (local != null) {
      local.close();
    }
    consumers.forEach(JmsqMessageConsumer::closeNow);
    holdings.close();
    dispatcher.awaitEnd();
    connection.forget(this);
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

  void prepareToEndTransaction() throws JMSException {
    checkOpen();
    if (local == null) {
      throw new IllegalStateException("The session is not transacted.");
    }
    checkNotInCompletion("end its session's transaction");
    asyncSends.awaitAll();
  }

  private <T> T ifOpen(T message) throws IllegalStateException {
    checkOpen();
    return message;
  }

  JmsqMessageConsumer consume(Destination destination, String givenSelector, boolean noLocal)
      throws JMSException {
    checkOpen();
    JmsqDestination queue = JmsqDestination.from(destination);
    if (queue.isTopic()) {
      return subscribe(destination, null, false, false, givenSelector, noLocal);
    }
    String selector = Selectors.normalize(givenSelector);
    Link.Call<Void> check = link -> MessageSql.checkReceive(link, queue.name(), selector);
    Source source;
    if (queue.isTemporary()) {
      connection.owner.temporary(queue.name());
      connection.owner.call(check);
      source = connection.owner.consumeTemporary(queue.name());
    } else {
      onAnyLink(check);
      connection.links.checkCanHold();
      source = new Source(queue.name(), null, false);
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
      connection.owner.temporary(topic.name());
    }
    String filter = noLocal ? Selectors.and(selector, connection.notLocal()) : selector;
    Source source =
        connection.owner.subscribe(new Subscription(topic.name(), name, durable, shared, filter));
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
    return SubscriptionNames.of(connection.owner.clientId(), name, durable);
  }

  private JmsqMessageProducer produce(Destination destination) throws JMSException {
    checkOpen();
    if (destination != null) {
      JmsqDestination.from(destination);
    }
    return new JmsqMessageProducer(this, destination);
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
    local.commit();
  }

  @Override
  public void rollback() throws JMSException {
    prepareToEndTransaction();
    local.rollback();
  }

  @Override
  public void recover() throws JMSException {
    if (getTransacted()) {
      throw new IllegalStateException("A transacted session cannot recover. Call rollback().");
    }
    holdings.rollback();
  }

  @Override
  public void close() throws JMSException {
    if (closed) {
      return;
    }
    checkMayClose();
    CloseLimit.run(this::isStuck, this::abandon, this::closeNow);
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
    return (TemporaryQueue) connection.owner.createTemporary(false);
  }

  @Override
  public Topic createTopic(String name) throws JMSException {
    require(Domain.TOPICS);
    return (Topic) JmsqDestination.named(name, true);
  }

  @Override
  public TemporaryTopic createTemporaryTopic() throws JMSException {
    require(Domain.TOPICS);
    return (TemporaryTopic) connection.owner.createTemporary(true);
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
    if (connection.owner.clientId() == null) {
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
    connection.owner.unsubscribe(subscriptionName(name, true));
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
    return sessionListener.get();
  }

  @Override
  public void setMessageListener(MessageListener listener) throws JMSException {
    checkOpen();
    sessionListener.set(listener);
  }

  @Override
  public void run() {
    sessionListener.run();
  }
}
