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
import java.lang.System.Logger.Level;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import jmsq.message.Codec;
import jmsq.message.JmsqMessage;
import jmsq.message.Receipt;
import jmsq.sql.Errors;

/** A consumer of a queue or subscription. It is for its session's thread; any may close it. */
final class JmsqMessageConsumer implements QueueReceiver, TopicSubscriber {
  static final long NO_WAIT = -1;

  /**
   * A receive that waits at least this long can rely on being notified, and need not look first.
   */
  private static final long PATIENT_MS = 500;

  // DUPS_OK takes more at a time for as long as the application gets through them this quickly.
  private static final int MAX_BATCH = 64;
  private static final long BRISK_NANOS = TimeUnit.MILLISECONDS.toNanos(50);

  final Source source;
  final Lookout lookout;
  private final JmsqSession session;
  private final UnitOfWork work;
  private final Destination destination;
  private final String selector;
  private final boolean noLocal;
  private final AtomicBoolean closed = new AtomicBoolean();
  private volatile boolean closing;
  private volatile MessageListener listener;
  private int batch = 1;
  private long takenAt;

  JmsqMessageConsumer(
      JmsqSession session,
      Destination destination,
      Source source,
      String selector,
      boolean noLocal) {
    this.session = session;
    this.work = session.work;
    this.destination = destination;
    this.source = source;
    this.selector = selector;
    this.noLocal = noLocal;
    this.lookout =
        new Lookout(session.connection.login.notifier, source, queueSelector(), session.bell);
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
      while (true) {
        long rings = session.bell.rings();
        Message message = tryReceive(regardless, bodyType);
        long remaining = patience - (System.nanoTime() - start);
        if (message != null || remaining <= 0 || isClosing()) {
          return message;
        }
        regardless = false;
        session.sleep(List.of(this), rings, remaining);
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw Errors.causedBy(new JMSException("The receive was interrupted."), e);
    } finally {
      lookout.passOn();
    }
  }

  private Message tryReceive(boolean regardless, Class<?> bodyType) throws JMSException {
    if (!session.gate.enter(this)) {
      return null;
    }
    try {
      java.sql.Connection joined = session.connection.currentTransaction();
      for (Delivery delivery = next(regardless, joined);
          delivery != null;
          delivery = next(true, joined)) {
        JmsqMessage message = decode(delivery);
        boolean automatic = joined == null && session.acknowledgesAutomatically();
        if (bodyType != null && !message.hasBodyOf(bodyType)) {
          if (automatic) {
            work.untake(delivery);
          }
          throw new MessageFormatException(
              "The body of " + message + " cannot be received as a " + bodyType.getName() + ".");
        }
        if (!automatic || acknowledgeOnReturn(delivery)) {
          return message;
        }
      }
      return null;
    } finally {
      session.gate.leave(this);
    }
  }

  /** Says whether the application should get the message. */
  private boolean acknowledgeOnReturn(Delivery delivery) throws JMSException {
    try {
      work.handled(delivery);
      return true;
    } catch (JMSException e) {
      if (Errors.isConnectionLoss(e)) {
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

  /** Gives the listener one message, if there is one. The others are served by the same thread. */
  boolean dispatch(List<JmsqMessageConsumer> others) {
    if (!session.gate.enter(this)) {
      return false;
    }
    try {
      MessageListener current = listener;
      Delivery delivery = current == null ? null : next(false, null);
      if (delivery == null) {
        return false;
      }
      others.stream().filter(other -> other != this).forEach(other -> other.lookout.passOn());
      boolean succeeded = call(current, decode(delivery));
      if (session.acknowledgesAutomatically()) {
        if (succeeded) {
          work.handled(delivery);
        } else {
          work.rollback();
        }
      }
      return true;
    } catch (JMSException e) {
      failed(e);
      return false;
    } catch (RuntimeException e) {
      failed(Errors.causedBy(new JMSException("Could not deliver a message: " + e), e));
      return false;
    } finally {
      session.gate.leave(this);
    }
  }

  private void failed(JMSException error) {
    boolean first = lookout.failed();
    if (Errors.isConnectionLoss(error)) {
      session.connection.reportOutage(error);
    } else if (first) {
      session.connection.report(error);
    }
  }

  private static boolean call(MessageListener listener, Message message) {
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

  private Delivery next(boolean regardless, java.sql.Connection joined) throws JMSException {
    Delivery delivery = joined == null ? work.takeAhead(this) : null;
    if (delivery != null && hasExpired(delivery)) {
      work.untake(delivery);
      return next(true, null);
    }
    if (delivery == null && lookout.shouldLook(joined != null || work.holdsGroup(), regardless)) {
      if (joined != null) {
        delivery = work.takeIn(joined, this);
      } else {
        delivery = work.take(this, nextBatch());
        session.connection.recoverFromOutage();
      }
      if (delivery == null) {
        batch = 1;
        lookout.foundNothing();
      } else {
        lookout.found();
      }
    }
    return delivery;
  }

  private int nextBatch() {
    if (session.mode == Session.DUPS_OK_ACKNOWLEDGE) {
      long now = System.nanoTime();
      batch = takenAt != 0 && now - takenAt < BRISK_NANOS ? Math.min(2 * batch, MAX_BATCH) : 1;
      takenAt = now;
    }
    return batch;
  }

  private static boolean hasExpired(Delivery delivery) {
    long expiresAt = delivery.message.stamp().expiresAt();
    return expiresAt != 0 && expiresAt <= System.currentTimeMillis();
  }

  private JmsqMessage decode(Delivery delivery) throws JMSException {
    JmsqMessage message =
        Codec.decode(delivery.message, source.subscription != null, session.connection.allowList());
    message.setReceipt(
        new Receipt() {
          @Override
          public void acknowledge() throws JMSException {
            session.acknowledge();
          }

          @Override
          public void acknowledgeInTransaction() throws JMSException {
            java.sql.Connection joined = session.connection.currentTransaction();
            if (joined != null) {
              work.acknowledgeIn(joined, delivery);
            }
          }
        });
    return message;
  }

  /** The selector for each receive. A subscription has applied its own at the publish. */
  String queueSelector() {
    return source.subscription == null ? selector : null;
  }

  boolean isListening() {
    return listener != null && !isClosing();
  }

  boolean isClosing() {
    return closing || session.isClosing();
  }

  @Override
  public void close() {
    closing = true;
    session.bell.ring();
    session.gate.awaitDeliveries(this);
    if (closed.compareAndSet(false, true)) {
      lookout.close();
      work.consumerClosed(this);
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
      work.returnAhead(this);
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
