package jmsq.client;

import jakarta.jms.CompletionListener;
import jakarta.jms.Destination;
import jakarta.jms.IllegalStateException;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.Queue;
import jakarta.jms.QueueSender;
import jakarta.jms.Topic;
import jakarta.jms.TopicPublisher;

/** A producer of the classic API. It is for its session's thread; any may close it. */
final class JmsqMessageProducer implements QueueSender, TopicPublisher {
  private final JmsqSession session;
  private final Destination destination; // null if each send names one
  private SendOptions options = SendOptions.DEFAULT;
  private volatile boolean closed;

  // Hints, which the standard lets a provider ignore.
  private boolean disableMessageId;
  private boolean disableTimestamp;

  JmsqMessageProducer(JmsqSession session, Destination destination) {
    this.session = session;
    this.destination = destination;
  }

  private void checkOpen() throws IllegalStateException {
    session.checkOpen();
    if (closed) {
      throw new IllegalStateException("The producer is closed.");
    }
  }

  private SendOptions options() throws JMSException {
    checkOpen();
    return options;
  }

  private SendOptions options(int mode, int priority, long timeToLive) throws JMSException {
    return options().withDeliveryMode(mode).withPriority(priority).withTimeToLive(timeToLive);
  }

  private Destination own() throws JMSException {
    if (getDestination() == null) {
      throw new UnsupportedOperationException(
          "This producer has no destination, so each send must name one.");
    }
    return destination;
  }

  private Destination named(Destination other) throws JMSException {
    if (getDestination() != null && other != null) {
      throw new UnsupportedOperationException(
          "This producer sends only to " + destination + ". Create one with a null destination.");
    }
    return other;
  }

  private static CompletionListener required(CompletionListener listener) {
    if (listener == null) {
      throw new IllegalArgumentException("The CompletionListener is null.");
    }
    return listener;
  }

  @Override
  public void send(Message message) throws JMSException {
    session.send(own(), message, options(), null);
  }

  @Override
  public void send(Message message, int mode, int priority, long timeToLive) throws JMSException {
    session.send(own(), message, options(mode, priority, timeToLive), null);
  }

  @Override
  public void send(Message message, CompletionListener listener) throws JMSException {
    session.send(own(), message, options(), required(listener));
  }

  @Override
  public void send(
      Message message, int mode, int priority, long timeToLive, CompletionListener listener)
      throws JMSException {
    session.send(own(), message, options(mode, priority, timeToLive), required(listener));
  }

  @Override
  public void send(Destination to, Message message) throws JMSException {
    session.send(named(to), message, options(), null);
  }

  @Override
  public void send(Destination to, Message message, int mode, int priority, long timeToLive)
      throws JMSException {
    session.send(named(to), message, options(mode, priority, timeToLive), null);
  }

  @Override
  public void send(Destination to, Message message, CompletionListener listener)
      throws JMSException {
    session.send(named(to), message, options(), required(listener));
  }

  @Override
  public void send(
      Destination to,
      Message message,
      int mode,
      int priority,
      long timeToLive,
      CompletionListener listener)
      throws JMSException {
    session.send(named(to), message, options(mode, priority, timeToLive), required(listener));
  }

  @Override
  public void send(Queue queue, Message message) throws JMSException {
    send((Destination) queue, message);
  }

  @Override
  public void publish(Message message) throws JMSException {
    send(message);
  }

  @Override
  public void publish(Topic topic, Message message) throws JMSException {
    send(topic, message);
  }

  @Override
  public void send(Queue queue, Message message, int mode, int priority, long timeToLive)
      throws JMSException {
    send((Destination) queue, message, mode, priority, timeToLive);
  }

  @Override
  public void publish(Message message, int mode, int priority, long timeToLive)
      throws JMSException {
    send(message, mode, priority, timeToLive);
  }

  @Override
  public void publish(Topic topic, Message message, int mode, int priority, long timeToLive)
      throws JMSException {
    send(topic, message, mode, priority, timeToLive);
  }

  @Override
  public void close() throws JMSException {
    session.checkNotInCompletion("close its producer");
    session.asyncSends.awaitAll();
    closed = true;
  }

  @Override
  public Destination getDestination() throws JMSException {
    checkOpen();
    return destination;
  }

  @Override
  public Queue getQueue() throws JMSException {
    return (Queue) getDestination();
  }

  @Override
  public Topic getTopic() throws JMSException {
    return (Topic) getDestination();
  }

  @Override
  public int getDeliveryMode() throws JMSException {
    return options().deliveryMode();
  }

  @Override
  public void setDeliveryMode(int deliveryMode) throws JMSException {
    options = options().withDeliveryMode(deliveryMode);
  }

  @Override
  public int getPriority() throws JMSException {
    return options().priority();
  }

  @Override
  public void setPriority(int priority) throws JMSException {
    options = options().withPriority(priority);
  }

  @Override
  public long getTimeToLive() throws JMSException {
    return options().timeToLive();
  }

  @Override
  public void setTimeToLive(long timeToLive) throws JMSException {
    options = options().withTimeToLive(timeToLive);
  }

  @Override
  public long getDeliveryDelay() throws JMSException {
    return options().deliveryDelay();
  }

  @Override
  public void setDeliveryDelay(long deliveryDelay) throws JMSException {
    options = options().withDeliveryDelay(deliveryDelay);
  }

  @Override
  public boolean getDisableMessageID() throws JMSException {
    checkOpen();
    return disableMessageId;
  }

  @Override
  public void setDisableMessageID(boolean disable) throws JMSException {
    checkOpen();
    disableMessageId = disable;
  }

  @Override
  public boolean getDisableMessageTimestamp() throws JMSException {
    checkOpen();
    return disableTimestamp;
  }

  @Override
  public void setDisableMessageTimestamp(boolean disable) throws JMSException {
    checkOpen();
    disableTimestamp = disable;
  }
}
