package jmsq.message;

import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageFormatException;
import jakarta.jms.MessageNotReadableException;
import jakarta.jms.MessageNotWriteableException;
import java.nio.charset.StandardCharsets;
import java.util.Collections;
import java.util.Enumeration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * A message with no body, and the headers and properties of all the others. For one thread at a
 * time.
 */
public class JmsqMessage implements Message {
  final Map<String, Object> properties = new LinkedHashMap<>();
  boolean bodyReadOnly;
  private boolean propertiesReadOnly;
  private Receipt receipt;

  private String messageId;
  private long timestamp;
  private String correlationId;
  private Destination replyTo;
  private Destination destination;
  private int deliveryMode = DEFAULT_DELIVERY_MODE;
  private boolean redelivered;
  private String type;
  private long expiration;
  private long deliveryTime;
  private int priority = DEFAULT_PRIORITY;

  /** Ties a received message to its session. */
  public void setReceipt(Receipt receipt) {
    this.receipt = receipt;
  }

  /** Whether asking for the body would succeed. */
  public boolean isReadable() {
    return true;
  }

  /** Tells the session, if there is one, that the application could not get the body. */
  void reportUnreadable(String reason) {
    if (receipt != null) {
      receipt.unreadable(reason);
    }
  }

  /** Whether receiveBody may return this message's body as a type. */
  public boolean hasBodyOf(Class<?> wanted) throws JMSException {
    return getClass() != JmsqMessage.class && isBodyAssignableTo(wanted);
  }

  /** The body as getBody gives it, or null if there is none. */
  Object body() throws JMSException {
    return null;
  }

  void makeReadOnly() {
    propertiesReadOnly = true;
    bodyReadOnly = true;
  }

  void checkWritable() throws MessageNotWriteableException {
    if (bodyReadOnly) {
      throw new MessageNotWriteableException("The body is read-only. Call clearBody() first.");
    }
  }

  void checkReadable() throws MessageNotReadableException {
    if (!bodyReadOnly) {
      throw new MessageNotReadableException("The body is write-only. Call reset() first.");
    }
  }

  static void checkName(String name) {
    if (name == null || name.isEmpty()) {
      throw new IllegalArgumentException("A name cannot be null or empty.");
    }
  }

  @Override
  public void acknowledge() throws JMSException {
    if (receipt != null) {
      receipt.acknowledge();
    }
  }

  @Override
  public void clearBody() {
    bodyReadOnly = false;
  }

  @Override
  public <T> T getBody(Class<T> wanted) throws JMSException {
    Object body = body();
    if (body != null && !wanted.isInstance(body)) {
      throw new MessageFormatException(
          "The body is a " + body.getClass().getName() + ", and not a " + wanted.getName() + ".");
    }
    return wanted.cast(body);
  }

  @SuppressWarnings("rawtypes") // as the interface has it
  @Override
  public boolean isBodyAssignableTo(Class wanted) throws JMSException {
    try {
      Object body = body();
      return body == null || wanted.isInstance(body);
    } catch (MessageFormatException e) {
      return false;
    }
  }

  @Override
  public String getJMSMessageID() {
    return messageId;
  }

  @Override
  public void setJMSMessageID(String messageId) {
    this.messageId = messageId;
  }

  @Override
  public long getJMSTimestamp() {
    return timestamp;
  }

  @Override
  public void setJMSTimestamp(long timestamp) {
    this.timestamp = timestamp;
  }

  @Override
  public String getJMSCorrelationID() {
    return correlationId;
  }

  @Override
  public void setJMSCorrelationID(String correlationId) {
    this.correlationId = correlationId;
  }

  @Override
  public Destination getJMSReplyTo() {
    return replyTo;
  }

  @Override
  public void setJMSReplyTo(Destination replyTo) {
    this.replyTo = replyTo;
  }

  @Override
  public Destination getJMSDestination() {
    return destination;
  }

  @Override
  public void setJMSDestination(Destination destination) {
    this.destination = destination;
  }

  @Override
  public int getJMSDeliveryMode() {
    return deliveryMode;
  }

  @Override
  public void setJMSDeliveryMode(int deliveryMode) {
    this.deliveryMode = deliveryMode;
  }

  @Override
  public boolean getJMSRedelivered() {
    return redelivered;
  }

  @Override
  public void setJMSRedelivered(boolean redelivered) {
    this.redelivered = redelivered;
  }

  @Override
  public String getJMSType() {
    return type;
  }

  @Override
  public void setJMSType(String type) {
    this.type = type;
  }

  @Override
  public long getJMSExpiration() {
    return expiration;
  }

  @Override
  public void setJMSExpiration(long expiration) {
    this.expiration = expiration;
  }

  @Override
  public long getJMSDeliveryTime() {
    return deliveryTime;
  }

  @Override
  public void setJMSDeliveryTime(long deliveryTime) {
    this.deliveryTime = deliveryTime;
  }

  @Override
  public int getJMSPriority() {
    return priority;
  }

  @Override
  public void setJMSPriority(int priority) {
    this.priority = priority;
  }

  /** Bytes are kept as the characters of the same numbers; other characters are read as UTF-8. */
  @Override
  public byte[] getJMSCorrelationIDAsBytes() {
    if (correlationId == null) {
      return null;
    }
    boolean fits = StandardCharsets.ISO_8859_1.newEncoder().canEncode(correlationId);
    return correlationId.getBytes(fits ? StandardCharsets.ISO_8859_1 : StandardCharsets.UTF_8);
  }

  @Override
  public void setJMSCorrelationIDAsBytes(byte[] id) {
    correlationId = id == null ? null : new String(id, StandardCharsets.ISO_8859_1);
  }

  @Override
  public void clearProperties() {
    properties.clear();
    propertiesReadOnly = false;
  }

  @Override
  public boolean propertyExists(String name) {
    return properties.containsKey(name);
  }

  /** A read-only view of the properties' names. */
  public Set<String> propertyNames() {
    return Collections.unmodifiableSet(properties.keySet());
  }

  @Override
  public Enumeration<String> getPropertyNames() {
    return Collections.enumeration(List.copyOf(properties.keySet()));
  }

  @Override
  public boolean getBooleanProperty(String name) throws JMSException {
    return Conversions.toBoolean(properties.get(name));
  }

  @Override
  public byte getByteProperty(String name) throws JMSException {
    return Conversions.toByte(properties.get(name));
  }

  @Override
  public short getShortProperty(String name) throws JMSException {
    return Conversions.toShort(properties.get(name));
  }

  @Override
  public int getIntProperty(String name) throws JMSException {
    return Conversions.toInt(properties.get(name));
  }

  @Override
  public long getLongProperty(String name) throws JMSException {
    return Conversions.toLong(properties.get(name));
  }

  @Override
  public float getFloatProperty(String name) throws JMSException {
    return Conversions.toFloat(properties.get(name));
  }

  @Override
  public double getDoubleProperty(String name) throws JMSException {
    return Conversions.toDouble(properties.get(name));
  }

  @Override
  public String getStringProperty(String name) throws JMSException {
    return Conversions.toText(properties.get(name));
  }

  @Override
  public Object getObjectProperty(String name) {
    return Receipt.PROPERTY.equals(name) ? receipt : properties.get(name);
  }

  @Override
  public void setBooleanProperty(String name, boolean value) throws JMSException {
    setObjectProperty(name, value);
  }

  @Override
  public void setByteProperty(String name, byte value) throws JMSException {
    setObjectProperty(name, value);
  }

  @Override
  public void setShortProperty(String name, short value) throws JMSException {
    setObjectProperty(name, value);
  }

  @Override
  public void setIntProperty(String name, int value) throws JMSException {
    setObjectProperty(name, value);
  }

  @Override
  public void setLongProperty(String name, long value) throws JMSException {
    setObjectProperty(name, value);
  }

  @Override
  public void setFloatProperty(String name, float value) throws JMSException {
    setObjectProperty(name, value);
  }

  @Override
  public void setDoubleProperty(String name, double value) throws JMSException {
    setObjectProperty(name, value);
  }

  @Override
  public void setStringProperty(String name, String value) throws JMSException {
    setObjectProperty(name, value);
  }

  @Override
  public void setObjectProperty(String name, Object value) throws JMSException {
    checkName(name);
    if (propertiesReadOnly) {
      throw new MessageNotWriteableException(
          "The properties are read-only. Call clearProperties() first.");
    }
    if (!Conversions.isPropertyValue(value)) {
      throw new MessageFormatException(
          "Property \""
              + name
              + "\" cannot be a "
              + value.getClass().getName()
              + ". Use a String, a boolean or a number.");
    }
    properties.put(name, value);
  }

  @Override
  public String toString() {
    return getClass().getSimpleName() + "[" + messageId + " to " + destination + "]";
  }
}
