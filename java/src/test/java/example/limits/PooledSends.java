package example.limits;

import jakarta.jms.JMSContext;
import jakarta.jms.Queue;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import jmsq.JmsqConnectionFactory;

/**
 * Sends in each way through the pooler that test_java.py names, more often than the driver needs to
 * prepare a statement.
 */
public final class PooledSends {
  private static final Queue QUEUE = () -> "sent";

  private PooledSends() {}

  public static void main(String[] arguments) throws SQLException {
    JmsqConnectionFactory factory = new JmsqConnectionFactory(arguments[0]);
    try (Connection jdbc = DriverManager.getConnection(arguments[0]);
        JMSContext joined = factory.createContext(jdbc);
        JMSContext plain = factory.createContext();
        JMSContext transacted = factory.createContext(JMSContext.SESSION_TRANSACTED)) {
      for (int i = 0; i < 20; i++) {
        joined.createProducer().send(QUEUE, "joined");
        plain.createProducer().send(QUEUE, "plain");
        transacted.createProducer().send(QUEUE, "kept");
        transacted.commit();
        transacted.createProducer().setDeliveryDelay(1).send(QUEUE, "spilled");
        transacted.commit();
        transacted.createProducer().setDeliveryDelay(1).send(QUEUE, "rolled back");
        transacted.rollback();
      }
    }
  }
}
