package jmsq.client;

import jakarta.jms.Destination;
import jakarta.jms.IllegalStateException;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageFormatException;
import jakarta.jms.MessageListener;
import jakarta.jms.Queue;
import jakarta.jms.QueueReceiver;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import jakarta.jms.TopicSubscriber;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import jmsq.message.JmsqMessage;
import jmsq.sql.Errors;

/** A consumer of a queue or subscription. It is for its session's thread; any may close it. */
final class JmsqMessageConsumer implements QueueReceiver, TopicSubscriber {
  static final long NO_WAIT = -1;

  /**
   * A receive that waits at least this long can rely on being notified, and need not look first.
   */
  private static final long PATIENT_MS = 500;

  final Feed feed;
  final Poller poller;
  private final JmsqSession session;
  private final Holdings holdings;
  private final PrefetchSize prefetchSize;
  private final Destination destination;
  private final String selector;
  private final boolean noLocal;
  private final AtomicBoolean closed = new AtomicBoolean();
  private volatile boolean closing;
  private volatile MessageListener listener;

  /** Was returned with a body that cannot be read. It is a dead letter if that is tried. */
  private volatile Delivery doubtful;

  JmsqMessageConsumer(
      JmsqSession session,
      Destination destination,
      Source source,
      String selector,
      boolean noLocal) {
    this.session = session;
    this.holdings = session.holdings;
    this.destination = destination;
    this.feed = new Feed(source, selector);
    this.prefetchSize = new PrefetchSize(session.connection.prefetch);
    this.selector = selector;
    this.noLocal = noLocal;
    this.poller =
        new Poller(session.connection.login.notifier, source, feed.selector, session.wakeup);
  }

  @Override
  public Message receive() throws JMSException {
    return receive(0, null);
  }

  @Override
  public Message receive(long timeoutMs) throws JMSException {
    return receive(timeoutMs, null);
  }

  @Override
  public Message receiveNoWait() throws JMSException {
    return receive(NO_WAIT, null);
  }

  /** Waits for ever if the timeout is 0. With a body type, throws for a message of another. */
  Message receive(long timeoutMs, Class<?> bodyType) throws JMSException {
    checkOpen();
    if (listener != null) {
      throw new IllegalStateException("A consumer that has a MessageListener cannot also receive.");
    }
    long start = System.nanoTime();
    long patience =
        timeoutMs == 0 ? Long.MAX_VALUE : TimeUnit.MILLISECONDS.toNanos(Math.max(timeoutMs, 0));
    boolean regardless = timeoutMs != 0 && timeoutMs < PATIENT_MS;
    try {
      acceptDoubtful();
      while (true) {
        long wakeups = session.wakeup.count();
        Message message = tryReceive(regardless, bodyType);
        long remaining = patience - (System.nanoTime() - start);
        if (message != null || isClosing()) {
          return message;
        }
        if (remaining <= 0) {
          // It must not find the queue empty for what its neighbours have taken ahead.
          boolean recalled = session.connection.login.recall(feed.source.queue());
          return recalled ? tryReceive(true, bodyType) : null;
        }
        regardless = false;
        feed.source.requests.checkAnswerable(session);
        session.sleep(List.of(this), wakeups, remaining);
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw Errors.causedBy(new JMSException("The receive was interrupted."), e);
    } finally {
      poller.passOn();
    }
  }

  private Message tryReceive(boolean regardless, Class<?> bodyType) throws JMSException {
    if (!session.gate.enter(this)) {
      return null;
    }
    try {
      Transaction transaction = session.transaction();
      for (Delivery delivery = next(transaction, regardless, true);
          delivery != null;
          delivery = next(transaction, true, true)) {
        JmsqMessage message = session.decode(delivery);
        boolean automatic =
            transaction instanceof NoTransaction && session.acknowledgesAutomatically();
        if (bodyType != null && !message.hasBodyOf(bodyType)) {
          if (automatic) {
            holdings.untake(delivery);
          }
          throw new MessageFormatException(
              "The body of " + message + " cannot be received as a " + bodyType.getName() + ".");
        }
        if (automatic && !message.isReadable()) {
          doubtful = delivery;
        } else if (automatic && !acknowledgeOnReturn(delivery)) {
          continue;
        }
        prefetchSize.handingOver(message.getJMSRedelivered());
        return message;
      }
      return null;
    } finally {
      session.gate.leave(this);
    }
  }

  /** Says whether the application should get the message. */
  private boolean acknowledgeOnReturn(Delivery delivery) throws JMSException {
    try {
      holdings.acknowledge(delivery);
      return true;
    } catch (JMSException e) {
      if (Errors.isInDoubt(e)) {
        // It may have been settled. The standard allows this one message to come twice.
        session.connection.reportOutage(e);
        return true;
      }
      if (Errors.isStaleReceipt(e)) {
        return false;
      }
      throw e;
    }
  }

  /** The application has gone on without asking for the body, as one does that forwards it. */
  private void acceptDoubtful() {
    Delivery delivery = doubtful;
    if (delivery != null) {
      doubtful = null;
      holdings.handled(delivery);
      holdings.returnAhead(feed);
    }
  }

  /** Gives the listener one message, if there is one. The others are served by the same thread. */
  boolean dispatch(List<JmsqMessageConsumer> others) {
    if (!session.gate.enter(this)) {
      return false;
    }
    try {
      MessageListener current = listener;
      // An AUTO listener owes a round trip for each message anyway, and the next comes with that.
      boolean mayPrefetch = session.mode != Session.AUTO_ACKNOWLEDGE;
      Delivery delivery =
          current == null ? null : next(session.ownTransaction(), false, mayPrefetch);
      if (delivery == null) {
        return false;
      }
      for (JmsqMessageConsumer other : others) {
        if (other != this) {
          other.poller.passOn();
        }
      }
      JmsqMessage message = session.decode(delivery);
      prefetchSize.handingOver(message.getJMSRedelivered());
      session.deliver(current, message, delivery);
      return true;
    } catch (JMSException | RuntimeException | OutOfMemoryError e) {
      failed(e);
      return false;
    } finally {
      session.gate.leave(this);
    }
  }

  /** For an error that has no caller to be thrown to. */
  void failed(Throwable cause) {
    JMSException error =
        cause instanceof JMSException own
            ? own
            : Errors.causedBy(new JMSException("Could not deliver a message: " + cause), cause);
    boolean first = poller.failed();
    if (Errors.isConnectionLoss(error)) {
      session.connection.reportOutage(error);
    } else if (first) {
      session.connection.report(error);
    }
  }

  private Delivery next(Transaction transaction, boolean regardless, boolean mayPrefetch)
      throws JMSException {
    prefetchSize.asking();
    Delivery delivery = transaction.takeAhead(holdings, feed);
    if (delivery == null && poller.shouldLook(transaction.hasOwnView(holdings), regardless)) {
      delivery = transaction.take(holdings, feed, mayPrefetch ? prefetchSize.limit() : 1);
      session.connection.recoverFromOutage();
      poller.looked(delivery != null);
    }
    return delivery;
  }

  boolean isListening() {
    return listener != null && !isClosing();
  }

  boolean isClosing() {
    return closing || session.isClosing();
  }

  @Override
  public void close() {
    if (!closed.get()) {
      CloseLimit.run(session::isStuck, session::abandonDeliveries, this::closeNow);
    }
  }

  void closeNow() {
    closing = true;
    session.wakeup.wake();
    session.gate.awaitDeliveries(this);
    if (closed.compareAndSet(false, true)) {
      poller.close();
      acceptDoubtful();
      holdings.consumerClosed(feed);
      session.forget(this);
    }
  }

  @Override
  public MessageListener getMessageListener() throws JMSException {
    checkOpen();
    return listener;
  }

  @Override
  public void setMessageListener(MessageListener listener) throws JMSException {
    checkOpen();
    this.listener = listener;
    if (listener == null) {
      holdings.returnAhead(feed);
    }
    session.dispatcher.listenersChanged();
  }

  @Override
  public String getMessageSelector() throws JMSException {
    checkOpen();
    return selector;
  }

  @Override
  public Queue getQueue() throws JMSException {
    checkOpen();
    return (Queue) destination;
  }

  @Override
  public Topic getTopic() throws JMSException {
    checkOpen();
    return (Topic) destination;
  }

  @Override
  public boolean getNoLocal() throws JMSException {
    checkOpen();
    return noLocal;
  }

  private void checkOpen() throws IllegalStateException {
    if (closed.get()) {
      throw new IllegalStateException("The consumer is closed.");
    }
  }
}
