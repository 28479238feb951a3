package example;

import java.util.Enumeration;
import java.util.Map;
import javax.jms.ConnectionFactory;
import javax.jms.JMSContext;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.Queue;
import javax.jms.QueueConnection;
import javax.jms.QueueConnectionFactory;
import javax.jms.QueueSession;
import javax.jms.Session;
import javax.naming.InitialContext;
import javax.naming.NamingException;

/** A program for JMS 1.1 and 2.0 that knows its provider only from jndi.properties. */
public final class Classic {
  private Classic() {}

  public static void main(String[] arguments) throws JMSException, NamingException {
    InitialContext names = new InitialContext();
    Object factory = names.lookup("jms/__defaultConnectionFactory");
    Queue orders = (Queue) names.lookup("jms/Orders");
    withSessions((QueueConnectionFactory) factory, orders);
    withContext((ConnectionFactory) factory, orders);
  }

  private static void withSessions(QueueConnectionFactory factory, Queue orders)
      throws JMSException {
    try (QueueConnection connection = factory.createQueueConnection()) {
      QueueSession session = connection.createQueueSession(false, Session.AUTO_ACKNOWLEDGE);
      Message order = session.createTextMessage("tea");
      order.setStringProperty("JMSXGroupID", "customer-7");
      order.setIntProperty("JMSXGroupSeq", 1);
      session.createSender(orders).send(order);
      connection.start();

      Message browsed = (Message) session.createBrowser(orders).getEnumeration().nextElement();
      Message received = session.createReceiver(orders).receive();
      System.out.println("version=" + connection.getMetaData().getJMSVersion());
      Enumeration<?> supported = connection.getMetaData().getJMSXPropertyNames();
      while (supported.hasMoreElements()) {
        String name = (String) supported.nextElement();
        Message message = name.equals("JMSXState") ? browsed : received;
        System.out.println(name + "=" + message.getStringProperty(name));
      }
    }
  }

  private static void withContext(ConnectionFactory factory, Queue orders) {
    try (JMSContext context = factory.createContext()) {
      context.createProducer().send(orders, Map.<String, Object>of("item", "milk"));
      Map<?, ?> order = context.createConsumer(orders).receiveBody(Map.class);
      System.out.println("item=" + order.get("item"));
    }
  }
}
