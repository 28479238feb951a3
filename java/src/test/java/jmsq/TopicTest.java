package jmsq;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;

import jakarta.jms.InvalidClientIDRuntimeException;
import jakarta.jms.InvalidDestinationRuntimeException;
import jakarta.jms.JMSConsumer;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSRuntimeException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import java.util.Collections;
import java.util.Enumeration;
import java.util.List;
import java.util.Set;
import org.junit.jupiter.api.Test;

/** The four kinds of subscription, and client ids. */
class TopicTest extends ServerTest {
  private JMSContext client(String id) {
    JMSContext context = context();
    context.setClientID(id);
    return context;
  }

  private void publish(String body) throws Exception {
    sql("SELECT jmsq.publish('news', ?::text)", body);
  }

  @Test
  void noLocalLeavesOutEverySessionOfTheConnection() throws Exception {
    JMSContext context = context();
    JMSConsumer others = context.createConsumer(topic, "JMSPriority = 4 OR JMSPriority = 5", true);
    JMSConsumer all = context.createConsumer(topic);
    closing(context.createContext(Session.AUTO_ACKNOWLEDGE)).createProducer().send(topic, "own");
    publish("foreign");
    assertEquals("foreign", text(others.receiveNoWait()));
    Message own = all.receiveNoWait();
    assertEquals(
        Set.of(
            "JMSXDeliveryCount",
            "JMSXUserID",
            "JMSXAppID",
            "JMSXProducerTXID",
            "JMSXConsumerTXID",
            "JMSXRcvTimestamp"),
        Set.copyOf(Collections.list((Enumeration<?>) own.getPropertyNames())));
  }

  @Test
  void aDurableSubscriptionCollectsWhileIdleAndIsScopedByClientId() throws Exception {
    JMSContext first = client("a");
    first.createDurableConsumer(topic, "ledger", null, true);
    assertThrows(
        JMSRuntimeException.class, () -> first.createDurableConsumer(topic, "ledger", null, true));
    assertThrows(InvalidClientIDRuntimeException.class, () -> client("a"));
    first.close();
    JMSContext second = client("a");
    second.createProducer().send(topic, "own");
    publish("kept");
    assertNull(client("b").createDurableConsumer(topic, "ledger").receiveNoWait());
    assertEquals(List.of("kept"), stored("a:ledger", "ready"));
    assertEquals(
        "kept", text(second.createDurableConsumer(topic, "ledger", null, true).receiveNoWait()));
  }

  @Test
  void aSharedSubscriptionChangesOnlyWhenNobodyUsesIt() throws Exception {
    JMSConsumer idle = context().createSharedDurableConsumer(topic, "billing");
    publish("old");
    JMSContext other = context();
    assertThrows(
        JMSRuntimeException.class,
        () -> other.createSharedDurableConsumer(topic, "billing", "x = 1"));
    assertThrows(JMSRuntimeException.class, () -> other.unsubscribe("billing"));
    assertEquals(List.of("old"), stored("billing", "ready"));
    idle.close();
    other.createSharedDurableConsumer(topic, "billing", "x = 1").close();
    assertEquals(List.of(), stored("billing", "ready"));
    other.unsubscribe("billing");
    assertThrows(InvalidDestinationRuntimeException.class, () -> other.unsubscribe("billing"));
  }

  @Test
  void aDurableSubscriptionOfAnotherKindKeepsItsBacklog() throws Exception {
    JMSContext context = client("a");
    context.createDurableConsumer(topic, "ledger").close();
    publish("kept");
    assertThrows(
        JMSRuntimeException.class, () -> context.createSharedDurableConsumer(topic, "ledger"));
    assertEquals(List.of("kept"), stored("a:ledger", "ready"));
  }

  @Test
  void aSharedNonDurableSubscriptionEndsWithItsLastConsumer() throws Exception {
    JMSConsumer one = context().createSharedConsumer(topic, "live");
    JMSConsumer two = context().createSharedConsumer(topic, "live");
    publish("a");
    publish("b");
    publish("c");
    assertEquals("a", text(one.receiveNoWait()));
    one.close();
    assertEquals("b", text(two.receiveNoWait()));
    two.close();
    assertNull(context().createSharedConsumer(topic, "live").receiveNoWait());
  }

  @Test
  void aMessageCanBeCommittedAfterItsSubscriberHasClosed() throws Exception {
    Session session = session(Session.SESSION_TRANSACTED);
    MessageConsumer subscriber = session.createConsumer(topic);
    publish("a");
    session.createProducer(queue).send(subscriber.receiveNoWait());
    subscriber.close();
    sql("SELECT jmsq.maintain()");
    session.commit();
    assertEquals(List.of("a"), stored("work", "ready"));
    assertEquals(List.of(), sql("SELECT name FROM jmsq.subscriptions"));
  }

  @Test
  void unusualNamesStayApart() throws Exception {
    String longName = "é".repeat(128);
    client("a:b").createSharedDurableConsumer(topic, "c");
    client("a").createSharedDurableConsumer(topic, "b:c");
    JMSContext plain = context();
    for (String name : List.of("a:b:c", "Listener#onMessage*", longName + "1", longName + "2")) {
      plain.createSharedDurableConsumer(topic, name);
      plain.createSharedConsumer(topic, name);
    }
    assertEquals("10", value("SELECT count(*) FROM jmsq.subscriptions"));
  }
}
