package jmsq;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.JMSConsumer;
import jakarta.jms.JMSContext;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageFormatException;
import jakarta.jms.ObjectMessage;
import jakarta.jms.StreamMessage;
import jakarta.jms.TextMessage;
import java.io.Serializable;
import java.lang.reflect.Proxy;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Enumeration;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What Java sends, SQL reads, and the other way round. */
class BodyTest extends ServerTest {
  private static final List<Object> PROPERTY_VALUES =
      Arrays.asList(
          null,
          true,
          (byte) -1,
          (short) 300,
          7,
          7L,
          Long.MIN_VALUE,
          1.1f,
          Float.MAX_VALUE,
          Float.MIN_VALUE,
          Float.NaN,
          -0f,
          2.5,
          5.0,
          1e30,
          -0.0,
          Double.MAX_VALUE,
          Double.MIN_VALUE,
          Double.NaN,
          Double.NEGATIVE_INFINITY,
          "",
          "NaN",
          "é😀'\"\\u0041",
          "nul\0 \\u0000 half\ud800");

  private JMSContext context;

  private record Order(String item) implements Serializable {}

  @BeforeEach
  void connect() {
    context = context();
  }

  private Message receive() {
    return context.createConsumer(queue).receiveNoWait();
  }

  private <T extends Message> T roundTrip(Message message, Class<T> type) {
    context.createProducer().send(queue, message);
    return assertInstanceOf(type, receive());
  }

  @Test
  void sqlReadsPlainValues() throws Exception {
    StreamMessage stream = context.createStreamMessage();
    stream.writeInt(1);
    stream.writeString("two");
    context
        .createProducer()
        .setProperty("region", "EU")
        .setProperty("total", 12)
        .setProperty("JMSXGroupID", "g")
        .send(queue, "text")
        .clearProperties()
        .send(queue, new byte[] {1, 2})
        .send(queue, Map.<String, Object>of("price", 4.5))
        .send(queue, stream)
        .send(queue, (Serializable) 1)
        .send(queue, context.createMessage());
    assertEquals(
        List.of(
            "text text g {\"total\": 12, \"region\": \"EU\"}",
            "bytes 0102 {}",
            "map {\"price\":4.5} {}",
            "stream [1,\"two\"] {}",
            "object aced {}",
            "none {}"),
        sql(
            "SELECT concat_ws(' ', body_type, body, left(encode(body_bytes, 'hex'), 4), group_id, properties) FROM jmsq.browse('work')"));
  }

  @Test
  void javaReadsWhatSqlSends() throws Exception {
    sql(
        """
        SELECT jmsq.send('work', 'text', properties => '{"n": 5, "big": 9000000000, "x": 1.5, "app.version": "2"}'),
               jmsq.send('work', '\\x0102'::bytea),
               jmsq.send('work', '{"n": 5, "huge": 123456789012345678901234567890}', body_type => 'map'),
               jmsq.send('work', '[true, null, "s"]', body_type => 'stream'),
               jmsq.send('work', '{"order": {"id": 1}}'::jsonb)""");
    Message text = receive();
    assertEquals(
        List.of("text", 5, 9_000_000_000L, 1.5, "2"),
        List.of(
            text(text),
            text.getObjectProperty("n"),
            text.getObjectProperty("big"),
            text.getObjectProperty("x"),
            text.getObjectProperty("app.version")));
    assertArrayEquals(new byte[] {1, 2}, receive().getBody(byte[].class));
    assertEquals(Map.of("n", 5, "huge", 1.2345678901234568e29), receive().getBody(Map.class));
    StreamMessage stream = (StreamMessage) receive();
    assertEquals(
        Arrays.asList(true, null, "s"),
        Arrays.asList(stream.readObject(), stream.readObject(), stream.readObject()));
    Message json = receive();
    assertEquals("{\"order\": {\"id\": 1}}", ((TextMessage) json).getText());
    assertEquals(text(json), ((ObjectMessage) json).getObject());
    context.createProducer().send(queue, json);
    assertEquals("object", value("SELECT body_type FROM jmsq.browse('work')"));
  }

  @Test
  void everyValueKeepsItsType() throws Exception {
    List<Object> entries = new ArrayList<>(PROPERTY_VALUES);
    entries.addAll(List.of('x', '\0', '\\', '\udc00', new byte[0], new byte[] {0, -1}));
    MapMessage map = context.createMapMessage();
    StreamMessage stream = context.createStreamMessage();
    for (int i = 0; i < entries.size(); i++) {
      map.setObject("v" + i, entries.get(i));
      stream.writeObject(entries.get(i));
    }
    for (int i = 0; i < PROPERTY_VALUES.size(); i++) {
      map.setObjectProperty("v" + i, entries.get(i));
    }
    map = roundTrip(map, MapMessage.class);
    stream = roundTrip(stream, StreamMessage.class);
    for (int i = 0; i < entries.size(); i++) {
      Object expected = entries.get(i);
      assertArrayEquals(
          new Object[] {expected, expected},
          new Object[] {map.getObject("v" + i), stream.readObject()});
      assertEquals(i < PROPERTY_VALUES.size() ? expected : null, map.getObjectProperty("v" + i));
    }
    assertFalse(map.propertyExists("JMS_java_types"));
  }

  @Test
  void whatPostgresqlOrJmsqWouldRefuseIsCarried() throws Exception {
    TextMessage message = context.createTextMessage("a\0b\\u0000");
    message.setJMSCorrelationIDAsBytes(new byte[] {0, -1});
    message.setIntProperty("JMSXGroupSeq", -1);
    message.setStringProperty("JMSXMimeType", "text/plain");
    Message forwarded = roundTrip(roundTrip(message, TextMessage.class), TextMessage.class);
    assertEquals(message.getText(), text(forwarded));
    assertArrayEquals(new byte[] {0, -1}, forwarded.getJMSCorrelationIDAsBytes());
    assertEquals(-1, forwarded.getIntProperty("JMSXGroupSeq"));
    assertEquals("text/plain", forwarded.getStringProperty("JMSXMimeType"));
    assertNull(roundTrip(context.createTextMessage(), TextMessage.class).getText());
  }

  @Test
  void selectorsSeeEveryNumericType() {
    context
        .createProducer()
        .setProperty("b", (byte) 1)
        .setProperty("l", 2L)
        .setProperty("f", 1.1f)
        .send(queue, "x");
    assertNotNull(context.createConsumer(queue, "b + l = 3 AND f = 1.1").receiveNoWait());
  }

  @Test
  void hintsThatDoNotFitAreIgnored() throws Exception {
    sql(
        """
        SELECT jmsq.send('work', '{"a": "word", "b": 70000}', body_type => 'map', properties => jsonb_build_object(
               'JMS_java_types', '{"broken', 'JMS_java_body_types', '{"a": "char", "b": "short"}'))""");
    assertEquals(Map.of("a", "word", "b", 70000), receive().getBody(Map.class));
  }

  @Test
  void anObjectIsReadOnlyIfItsClassesAreAllowed() throws Exception {
    ArrayList<Object> values =
        new ArrayList<>(List.of(1, "a", java.time.LocalDate.EPOCH, new HashMap<>(Map.of(1, 2))));
    assertEquals(
        values, roundTrip(context.createObjectMessage(values), ObjectMessage.class).getObject());
    values.add(new Order("lamp"));
    ObjectMessage refused = roundTrip(context.createObjectMessage(values), ObjectMessage.class);
    assertMentions(
        assertThrows(MessageFormatException.class, refused::getObject),
        "BodyTest$Order",
        "setAllowedClasses");
    factory.setAllowedClasses(" com.example.* , jmsq.* ");
    assertEquals(values, roundTrip(refused, ObjectMessage.class).getObject());
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void anObjectThatCannotBeReadIsNotLostToAnAutomaticAcknowledgement(boolean asks)
      throws Exception {
    context.createProducer().send(queue, new Order("lamp"));
    JMSConsumer consumer = context.createConsumer(queue);
    ObjectMessage refused = (ObjectMessage) consumer.receiveNoWait();
    if (asks) {
      assertThrows(MessageFormatException.class, refused::getObject);
    }
    consumer.close();
    assertEquals(List.of(), stored("work", "all"));
    assertEquals(
        asks ? List.of("t") : List.of(),
        sql(
            "SELECT properties ->> 'JMS_jmsq_detail' ~ 'not allowed' FROM jmsq.browse('work.DLQ')"));
  }

  /** Each level has the one below twice, so that reading it would take 2^60 steps. */
  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void collectionsThatShareTheirElementsCannotMakeReadingEndless(boolean bottomUp)
      throws Exception {
    ArrayList<Set<Object>> levels = new ArrayList<>(List.of(new HashSet<>()));
    Set<Object> twin = new HashSet<>();
    for (int depth = 0; depth < (bottomUp ? 60 : 40); depth++) {
      List<Set<Object>> below = List.of(new HashSet<>(), new HashSet<>(Set.of("x")));
      levels.get(depth).addAll(below);
      twin.addAll(below);
      levels.add(below.get(0));
      twin = below.get(1);
    }
    if (bottomUp) {
      Collections.reverse(levels);
    }
    ObjectMessage bomb = roundTrip(context.createObjectMessage(levels), ObjectMessage.class);
    assertMentions(assertThrows(MessageFormatException.class, bomb::getObject), "too long");
  }

  @Test
  void aReceivedOrBrowsedMessageHasTheStandardsProperties() throws Exception {
    context.createProducer().send(queue, "x");
    Message browsed = (Message) context.createBrowser(queue).getEnumeration().nextElement();
    assertEquals(2, browsed.getIntProperty("JMSXState"));
    String sentIn = value("SELECT producer_txid FROM jmsq.browse('work')");
    Message got = context.createConsumer(queue).receiveNoWait();
    assertEquals("provider", got.getStringProperty("JMSXAppID"));
    assertEquals(sentIn, got.getObjectProperty("JMSXProducerTXID"));
    assertTrue(got.getLongProperty("JMSXConsumerTXID") > Long.parseLong(sentIn));
    assertTrue(got.getLongProperty("JMSXRcvTimestamp") >= got.getJMSTimestamp());
    context.createProducer().send(queue, got);
    assertEquals("{}", value("SELECT properties FROM jmsq.browse('work')"));
    Enumeration<?> names = context.getMetaData().getJMSXPropertyNames();
    assertEquals(9, Collections.list(names).size());
  }

  @Test
  void anotherProvidersMessageIsCopiedAndStamped() throws Exception {
    MapMessage inner = context.createMapMessage();
    inner.setShort("n", (short) 3);
    inner.setStringProperty("p", "v");
    Message foreign =
        (Message)
            Proxy.newProxyInstance(
                getClass().getClassLoader(),
                new Class<?>[] {MapMessage.class},
                (proxy, method, arguments) -> method.invoke(inner, arguments));
    MapMessage got = roundTrip(foreign, MapMessage.class);
    assertEquals(
        List.of((short) 3, "v", foreign.getJMSMessageID()),
        List.of(got.getObject("n"), got.getStringProperty("p"), got.getJMSMessageID()));
  }
}
