package jmsq.message;

import jakarta.jms.DeliveryMode;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageFormatException;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import jmsq.sql.Envelope;
import jmsq.sql.Stamp;
import jmsq.sql.Stored;

/**
 * Turns a JMS message into what jmsq stores, and back.
 *
 * <p>Whatever only Java needs travels in properties named JMS_java_…, which a Java receiver never
 * sees. A message that needs none has none.
 */
public final class Codec {
  /** The property that noLocal selects on: which connection published the message. */
  public static final String ORIGIN = "JMS_java_origin";

  private static final String HIDDEN = "JMS_java_";
  private static final String PROPERTY_TYPES = HIDDEN + "types";
  private static final String BODY_TYPES = HIDDEN + "body_types";
  private static final String REPLY_TO_TOPIC = HIDDEN + "reply_to_topic";

  /** Followed by text, correlation_id or type: that string is escaped. */
  private static final String ESCAPED = HIDDEN + "escaped_";

  /** Followed by the name of a property that jmsq would refuse as reserved. */
  private static final String RESERVED = HIDDEN + "named_";

  private static final String GROUP_ID = "JMSXGroupID";
  private static final String GROUP_SEQ = "JMSXGroupSeq";
  private static final String DELIVERY_COUNT = "JMSXDeliveryCount";
  private static final String USER_ID = "JMSXUserID";
  private static final String APP_ID = "JMSXAppID";
  private static final String PRODUCER_TXID = "JMSXProducerTXID";
  private static final String CONSUMER_TXID = "JMSXConsumerTXID";
  private static final String RECEIVED_AT = "JMSXRcvTimestamp";
  private static final String STATE = "JMSXState";
  private static final int STATE_READY = 2;

  /** The standard's properties that a received or browsed message can have. */
  public static final List<String> JMSX_PROPERTIES =
      List.of(
          GROUP_ID,
          GROUP_SEQ,
          DELIVERY_COUNT,
          USER_ID,
          APP_ID,
          PRODUCER_TXID,
          CONSUMER_TXID,
          RECEIVED_AT,
          STATE);

  private static final Set<String> SET_BY_PROVIDER =
      Set.of(DELIVERY_COUNT, USER_ID, APP_ID, PRODUCER_TXID, CONSUMER_TXID, RECEIVED_AT, STATE);

  private record Body(String type, String text, byte[] bytes) {}

  private Codec() {}

  /** Takes a snapshot of any provider's message. The origin may be null. */
  public static Envelope encode(Message any, String origin) throws JMSException {
    if (any == null) {
      throw new MessageFormatException("The message is null.");
    }
    JmsqMessage message = any instanceof JmsqMessage own ? own : ForeignMessages.copy(any);
    Map<String, Object> properties = new LinkedHashMap<>();
    String groupId = null;
    Integer groupSeq = null;
    for (Map.Entry<String, Object> property : message.properties.entrySet()) {
      String name = property.getKey();
      Object value = property.getValue();
      if (name.equals(GROUP_ID) && value != null && !value.equals("")) {
        groupId =
            Escapes.isStorable(value.toString())
                ? value.toString()
                : Escapes.escape(value.toString());
      } else if (name.equals(GROUP_SEQ) && value instanceof Integer number && number > 0) {
        groupSeq = number;
      } else if (!name.startsWith(HIDDEN) && !SET_BY_PROVIDER.contains(name)) {
        properties.put(isReserved(name) ? RESERVED + name : name, value);
      }
    }
    if (origin != null) {
      properties.put(ORIGIN, origin);
    }
    Body body = encodeBody(message, properties);
    String correlationId = escape(message.getJMSCorrelationID(), "correlation_id", properties);
    String type = escape(message.getJMSType(), "type", properties);
    String replyTo = encodeReplyTo(message.getJMSReplyTo(), properties);
    return new Envelope(
        body.type,
        body.text,
        body.bytes,
        encodeProperties(properties),
        List.copyOf(properties.keySet()),
        correlationId,
        replyTo,
        type,
        groupId,
        groupSeq);
  }

  /** Sets the headers that a send decides. */
  public static void stamp(
      Message message, Destination destination, boolean persistent, int priority, Stamp stamp)
      throws JMSException {
    message.setJMSDestination(destination);
    message.setJMSDeliveryMode(persistent ? DeliveryMode.PERSISTENT : DeliveryMode.NON_PERSISTENT);
    message.setJMSPriority(priority);
    message.setJMSMessageID("ID:" + stamp.id());
    message.setJMSTimestamp(stamp.sentAt());
    message.setJMSExpiration(stamp.expiresAt());
    try {
      message.setJMSDeliveryTime(stamp.deliverAt());
    } catch (AbstractMethodError e) {
      // The standard allows a foreign message from before this header.
    }
  }

  /** Makes the read-only message that a consumer or browser returns. */
  public static JmsqMessage decode(Stored stored, boolean fromTopic, AllowList allowList)
      throws JMSException {
    Envelope envelope = stored.envelope();
    Map<String, Object> properties = new TypedJson(envelope.properties(), null).read();
    if (properties.get(PROPERTY_TYPES) instanceof String hints) {
      properties = new TypedJson(envelope.properties(), hints).read();
    }
    JmsqMessage message = decodeBody(envelope, properties, allowList);
    stamp(
        message,
        JmsqDestination.of(stored.destination(), fromTopic, null),
        stored.persistent(),
        stored.priority(),
        stored.stamp());
    message.setJMSRedelivered(stored.redelivered());
    message.setJMSCorrelationID(unescape(envelope.correlationId(), "correlation_id", properties));
    message.setJMSType(unescape(envelope.type(), "type", properties));
    if (envelope.replyTo() != null) {
      message.setJMSReplyTo(
          JmsqDestination.of(envelope.replyTo(), properties.containsKey(REPLY_TO_TOPIC), null));
    }
    properties.forEach(
        (name, value) -> {
          if (name.startsWith(RESERVED)) {
            message.properties.put(name.substring(RESERVED.length()), value);
          } else if (!name.startsWith(HIDDEN)) {
            message.properties.put(name, value);
          }
        });
    putIfPresent(message.properties, GROUP_ID, envelope.groupId());
    putIfPresent(message.properties, GROUP_SEQ, envelope.groupSeq());
    decodeTrail(stored.trail(), message.properties);
    message.properties.put(DELIVERY_COUNT, stored.deliveryCount());
    message.makeReadOnly();
    return message;
  }

  private static void decodeTrail(Stored.Trail trail, Map<String, Object> properties) {
    putIfPresent(properties, USER_ID, trail.userId());
    putIfPresent(properties, APP_ID, trail.appId());
    properties.put(PRODUCER_TXID, Long.toString(trail.producerTxid()));
    if (trail.consumerTxid() == 0) {
      properties.put(STATE, STATE_READY);
    } else {
      properties.put(CONSUMER_TXID, Long.toString(trail.consumerTxid()));
      properties.put(RECEIVED_AT, trail.receivedAt());
    }
  }

  private static boolean isReserved(String name) {
    return name.startsWith("JMS") && !name.startsWith("JMS_") && !name.startsWith("JMSX_");
  }

  private static String encodeProperties(Map<String, Object> properties) throws JMSException {
    if (properties.isEmpty()) {
      return null;
    }
    TypedJson typed = TypedJson.ofMap(properties);
    return typed.hints() == null
        ? typed.json()
        : TypedJson.with(typed.json(), PROPERTY_TYPES, typed.hints());
  }

  private static String encodeReplyTo(Destination replyTo, Map<String, Object> properties)
      throws JMSException {
    if (replyTo == null) {
      return null;
    }
    JmsqDestination destination = JmsqDestination.from(replyTo);
    if (destination.isTopic()) {
      properties.put(REPLY_TO_TOPIC, true);
    }
    return destination.name();
  }

  private static Body encodeBody(JmsqMessage message, Map<String, Object> properties)
      throws JMSException {
    if (message instanceof JmsqJsonMessage json && json.isJson()) {
      return new Body("object", json.getText(), null);
    }
    if (message instanceof JmsqTextMessage text) {
      return new Body("text", escape(text.getText(), "text", properties), null);
    }
    if (message instanceof JmsqBytesMessage bytes) {
      return new Body("bytes", null, bytes.bytes());
    }
    if (message instanceof JmsqObjectMessage object) {
      return new Body("object", null, object.serialized());
    }
    if (message instanceof JmsqMapMessage map) {
      return jsonBody("map", TypedJson.ofMap(map.entries), properties);
    }
    if (message instanceof JmsqStreamMessage stream) {
      return jsonBody("stream", TypedJson.ofList(stream.entries), properties);
    }
    return new Body("none", null, null);
  }

  private static Body jsonBody(String type, TypedJson typed, Map<String, Object> properties) {
    putIfPresent(properties, BODY_TYPES, typed.hints());
    return new Body(type, typed.json(), null);
  }

  private static JmsqMessage decodeBody(
      Envelope envelope, Map<String, Object> properties, AllowList allowList) {
    String text = envelope.text();
    String hints = properties.get(BODY_TYPES) instanceof String types ? types : null;
    return switch (envelope.bodyType()) {
      case "text" -> new JmsqTextMessage(unescape(text, "text", properties));
      case "object" ->
          text != null
              ? new JmsqJsonMessage(text)
              : new JmsqObjectMessage(envelope.bytes(), allowList);
      case "bytes" -> {
        JmsqBytesMessage bytes = new JmsqBytesMessage();
        bytes.load(Objects.requireNonNullElse(envelope.bytes(), new byte[0]));
        yield bytes;
      }
      case "map" -> {
        JmsqMapMessage map = new JmsqMapMessage();
        map.entries.putAll(new TypedJson(text, hints).read());
        yield map;
      }
      case "stream" -> {
        JmsqStreamMessage stream = new JmsqStreamMessage();
        stream.entries.addAll(new TypedJson(text, hints).read().values());
        yield stream;
      }
      default -> new JmsqMessage();
    };
  }

  private static String escape(String text, String field, Map<String, Object> properties) {
    if (text == null || Escapes.isStorable(text)) {
      return text;
    }
    properties.put(ESCAPED + field, true);
    return Escapes.escape(text);
  }

  private static String unescape(String text, String field, Map<String, Object> properties) {
    return text != null && properties.containsKey(ESCAPED + field) ? Escapes.unescape(text) : text;
  }

  private static void putIfPresent(Map<String, Object> properties, String name, Object value) {
    if (value != null) {
      properties.put(name, value);
    }
  }
}
