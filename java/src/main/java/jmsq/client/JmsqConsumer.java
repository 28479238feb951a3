package jmsq.client;

import jakarta.jms.IllegalStateRuntimeException;
import jakarta.jms.JMSConsumer;
import jakarta.jms.Message;
import jakarta.jms.MessageListener;

/** A consumer of the simplified API. It is for its context's thread; any may close it. */
final class JmsqConsumer implements JMSConsumer {
  private final JmsqMessageConsumer consumer;
  private final boolean joined;

  JmsqConsumer(JmsqMessageConsumer consumer, boolean joined) {
    this.consumer = consumer;
    this.joined = joined;
  }

  @Override
  public String getMessageSelector() {
    return Unchecked.get(consumer::getMessageSelector);
  }

  @Override
  public MessageListener getMessageListener() {
    return Unchecked.get(consumer::getMessageListener);
  }

  @Override
  public void setMessageListener(MessageListener listener) {
    if (joined) {
      throw new IllegalStateRuntimeException(
          "A joined context cannot have a MessageListener, whose thread would share the JDBC connection. Call receive.");
    }
    Unchecked.run(() -> consumer.setMessageListener(listener));
  }

  @Override
  public Message receive() {
    return receive(0);
  }

  @Override
  public Message receive(long timeoutMs) {
    return Unchecked.get(() -> consumer.receive(timeoutMs));
  }

  @Override
  public Message receiveNoWait() {
    return receive(JmsqMessageConsumer.NO_WAIT);
  }

  @Override
  public <T> T receiveBody(Class<T> type) {
    return receiveBody(type, 0);
  }

  @Override
  public <T> T receiveBody(Class<T> type, long timeoutMs) {
    return Unchecked.get(
        () -> {
          Message message = consumer.receive(timeoutMs, type);
          return message == null ? null : message.getBody(type);
        });
  }

  @Override
  public <T> T receiveBodyNoWait(Class<T> type) {
    return receiveBody(type, JmsqMessageConsumer.NO_WAIT);
  }

  @Override
  public void close() {
    consumer.close();
  }
}
