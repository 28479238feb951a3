package jmsq.client;

import jakarta.jms.BytesMessage;
import jakarta.jms.CompletionListener;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.JMSProducer;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import java.io.Serializable;
import java.util.Map;
import java.util.Set;
import jmsq.message.JmsqMessage;

/** A producer of the simplified API. It is for its context's thread. */
final class JmsqProducer implements JMSProducer {
  private final JmsqSession session;

  /** The headers and properties that every message is to get. */
  private final JmsqMessage template = new JmsqMessage();

  private SendOptions options = SendOptions.DEFAULT;
  private CompletionListener listener;
  private boolean disableMessageId;
  private boolean disableTimestamp;

  JmsqProducer(JmsqSession session) {
    this.session = session;
  }

  private JMSProducer doing(Unchecked.Action action) {
    Unchecked.run(action);
    return this;
  }

  private void applyTemplate(Message message) throws JMSException {
    for (String name : template.propertyNames()) {
      message.setObjectProperty(name, template.getObjectProperty(name));
    }
    if (template.getJMSCorrelationID() != null) {
      message.setJMSCorrelationID(template.getJMSCorrelationID());
    }
    if (template.getJMSType() != null) {
      message.setJMSType(template.getJMSType());
    }
    if (template.getJMSReplyTo() != null) {
      message.setJMSReplyTo(template.getJMSReplyTo());
    }
  }

  @Override
  public JMSProducer send(Destination destination, Message message) {
    return doing(
        () -> {
          if (message != null) {
            applyTemplate(message);
          }
          session.send(destination, message, options, listener);
        });
  }

  @Override
  public JMSProducer send(Destination destination, String body) {
    return doing(() -> send(destination, session.createTextMessage(body)));
  }

  @Override
  public JMSProducer send(Destination destination, Serializable body) {
    return doing(() -> send(destination, session.createObjectMessage(body)));
  }

  @Override
  public JMSProducer send(Destination destination, byte[] body) {
    return doing(
        () -> {
          BytesMessage message = session.createBytesMessage();
          if (body != null) {
            message.writeBytes(body);
          }
          send(destination, message);
        });
  }

  @Override
  public JMSProducer send(Destination destination, Map<String, Object> body) {
    return doing(
        () -> {
          MapMessage message = session.createMapMessage();
          if (body != null) {
            for (Map.Entry<String, Object> entry : body.entrySet()) {
              message.setObject(entry.getKey(), entry.getValue());
            }
          }
          send(destination, message);
        });
  }

  @Override
  public int getDeliveryMode() {
    return options.deliveryMode();
  }

  @Override
  public JMSProducer setDeliveryMode(int deliveryMode) {
    options = Unchecked.get(() -> options.withDeliveryMode(deliveryMode));
    return this;
  }

  @Override
  public int getPriority() {
    return options.priority();
  }

  @Override
  public JMSProducer setPriority(int priority) {
    options = Unchecked.get(() -> options.withPriority(priority));
    return this;
  }

  @Override
  public long getTimeToLive() {
    return options.timeToLive();
  }

  @Override
  public JMSProducer setTimeToLive(long timeToLive) {
    options = Unchecked.get(() -> options.withTimeToLive(timeToLive));
    return this;
  }

  @Override
  public long getDeliveryDelay() {
    return options.deliveryDelay();
  }

  @Override
  public JMSProducer setDeliveryDelay(long deliveryDelay) {
    options = Unchecked.get(() -> options.withDeliveryDelay(deliveryDelay));
    return this;
  }

  @Override
  public boolean getDisableMessageID() {
    return disableMessageId;
  }

  @Override
  public JMSProducer setDisableMessageID(boolean disable) {
    disableMessageId = disable;
    return this;
  }

  @Override
  public boolean getDisableMessageTimestamp() {
    return disableTimestamp;
  }

  @Override
  public JMSProducer setDisableMessageTimestamp(boolean disable) {
    disableTimestamp = disable;
    return this;
  }

  @Override
  public CompletionListener getAsync() {
    return listener;
  }

  @Override
  public JMSProducer setAsync(CompletionListener listener) {
    this.listener = listener;
    return this;
  }

  @Override
  public JMSProducer setProperty(String name, boolean value) {
    return setProperty(name, (Object) value);
  }

  @Override
  public JMSProducer setProperty(String name, byte value) {
    return setProperty(name, (Object) value);
  }

  @Override
  public JMSProducer setProperty(String name, short value) {
    return setProperty(name, (Object) value);
  }

  @Override
  public JMSProducer setProperty(String name, int value) {
    return setProperty(name, (Object) value);
  }

  @Override
  public JMSProducer setProperty(String name, long value) {
    return setProperty(name, (Object) value);
  }

  @Override
  public JMSProducer setProperty(String name, float value) {
    return setProperty(name, (Object) value);
  }

  @Override
  public JMSProducer setProperty(String name, double value) {
    return setProperty(name, (Object) value);
  }

  @Override
  public JMSProducer setProperty(String name, String value) {
    return setProperty(name, (Object) value);
  }

  @Override
  public JMSProducer setProperty(String name, Object value) {
    return doing(() -> template.setObjectProperty(name, value));
  }

  @Override
  public boolean getBooleanProperty(String name) {
    return Unchecked.get(() -> template.getBooleanProperty(name));
  }

  @Override
  public byte getByteProperty(String name) {
    return Unchecked.get(() -> template.getByteProperty(name));
  }

  @Override
  public short getShortProperty(String name) {
    return Unchecked.get(() -> template.getShortProperty(name));
  }

  @Override
  public int getIntProperty(String name) {
    return Unchecked.get(() -> template.getIntProperty(name));
  }

  @Override
  public long getLongProperty(String name) {
    return Unchecked.get(() -> template.getLongProperty(name));
  }

  @Override
  public float getFloatProperty(String name) {
    return Unchecked.get(() -> template.getFloatProperty(name));
  }

  @Override
  public double getDoubleProperty(String name) {
    return Unchecked.get(() -> template.getDoubleProperty(name));
  }

  @Override
  public String getStringProperty(String name) {
    return Unchecked.get(() -> template.getStringProperty(name));
  }

  @Override
  public Object getObjectProperty(String name) {
    return template.getObjectProperty(name);
  }

  @Override
  public JMSProducer clearProperties() {
    return doing(template::clearProperties);
  }

  @Override
  public boolean propertyExists(String name) {
    return template.propertyExists(name);
  }

  @Override
  public Set<String> getPropertyNames() {
    return template.propertyNames();
  }

  @Override
  public String getJMSCorrelationID() {
    return template.getJMSCorrelationID();
  }

  @Override
  public JMSProducer setJMSCorrelationID(String id) {
    return doing(() -> template.setJMSCorrelationID(id));
  }

  @Override
  public byte[] getJMSCorrelationIDAsBytes() {
    return template.getJMSCorrelationIDAsBytes();
  }

  @Override
  public JMSProducer setJMSCorrelationIDAsBytes(byte[] id) {
    return doing(() -> template.setJMSCorrelationIDAsBytes(id));
  }

  @Override
  public String getJMSType() {
    return template.getJMSType();
  }

  @Override
  public JMSProducer setJMSType(String type) {
    return doing(() -> template.setJMSType(type));
  }

  @Override
  public Destination getJMSReplyTo() {
    return template.getJMSReplyTo();
  }

  @Override
  public JMSProducer setJMSReplyTo(Destination replyTo) {
    return doing(() -> template.setJMSReplyTo(replyTo));
  }
}
