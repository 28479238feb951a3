package jmsq;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;

import jakarta.jms.InvalidDestinationRuntimeException;
import jakarta.jms.InvalidSelectorException;
import jakarta.jms.JMSConsumer;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.JMSRuntimeException;
import jakarta.jms.JMSSecurityException;
import jakarta.jms.JMSSecurityRuntimeException;
import jakarta.jms.Message;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import java.util.List;
import org.junit.jupiter.api.Test;

/** Mistakes get the standard's exception, with the cause and the remedy. */
class BadInputTest extends ServerTest {
  @Test
  void aBadSelectorFailsWhenItIsHandedInAndTakesNothing() throws Exception {
    enqueue("safe");
    Session session = session(Session.AUTO_ACKNOWLEDGE);
    assertMentions(
        assertThrows(
            InvalidSelectorException.class, () -> session.createConsumer(queue, "color != 'red'")),
        "position 7",
        "Use <>");
    for (String selector : List.of("TRUE) OR (TRUE", "a = 'open", "1 + 1", "a = '\0'")) {
      assertThrows(InvalidSelectorException.class, () -> session.createConsumer(queue, selector));
      assertThrows(
          InvalidSelectorException.class, () -> session.createConsumer(topic, selector, true));
      assertThrows(InvalidSelectorException.class, () -> session.createBrowser(queue, selector));
    }
    session.createConsumer(queue, "TRUE OR a = ')'");
    assertEquals("0", value("SELECT delivery_count FROM jmsq.browse('work')"));
  }

  @Test
  void namesAndBodiesStayText() throws Exception {
    String awkward = "o'clock\"; -- ? $1 \\";
    JMSContext context = context();
    Queue odd = context.createQueue(awkward);
    JMSConsumer consumer = context.createConsumer(odd);
    assertNull(consumer.receive(150));
    context.createProducer().setProperty(awkward, awkward).send(odd, awkward);
    Message got = consumer.receive(LONG_MS);
    assertEquals(List.of(awkward, awkward), List.of(text(got), got.getStringProperty(awkward)));
  }

  @Test
  void aBadDestinationIsNamed() throws Exception {
    JMSContext context = context();
    context.createProducer().send(topic, "makes the topic");
    assertMentions(
        assertThrows(
            InvalidDestinationRuntimeException.class,
            () -> context.createConsumer(context.createQueue("news"))),
        "news",
        "topic");
    assertThrows(InvalidDestinationRuntimeException.class, () -> context.createQueue("a\0b"));
    assertThrows(
        InvalidDestinationRuntimeException.class, () -> context.createProducer().send(null, "x"));
    assertThrows(
        IllegalArgumentException.class, () -> new JmsqConnectionFactory("tcp://localhost:61616"));
  }

  @Test
  void aConnectionHasTheRightsOfItsRole() throws Exception {
    sql("DROP ROLE IF EXISTS clerk; CREATE ROLE clerk LOGIN PASSWORD 'secret'");
    sql("SELECT jmsq.grant('work', 'clerk', 'receive')");
    assertThrows(JMSSecurityException.class, () -> factory.createConnection("clerk", "wrong"));
    JMSContext context = closing(factory.createContext("clerk", "secret"));
    assertThrows(
        JMSSecurityRuntimeException.class, () -> context.createProducer().send(queue, "x"));
    enqueue("allowed");
    assertEquals("allowed", text(context.createConsumer(queue, "a IS NULL").receiveNoWait()));
  }

  @Test
  void aMissingOrOldExtensionIsNamedWithTheRemedy() throws Exception {
    sql("DROP EXTENSION jmsq");
    assertMentions(
        assertThrows(JMSException.class, factory::createConnection),
        "not installed",
        "CREATE EXTENSION jmsq");
    sql("CREATE EXTENSION jmsq VERSION '1.1'");
    assertMentions(
        assertThrows(JMSException.class, factory::createConnection),
        "1.1",
        "too old",
        "ALTER EXTENSION jmsq UPDATE");
    assertMentions(
        assertThrows(JMSRuntimeException.class, () -> factory.createContext(transaction())),
        "too old");
    sql("ALTER EXTENSION jmsq UPDATE");
    context().createProducer().send(queue, "now it works");
  }
}
