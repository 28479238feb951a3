package example;

import jakarta.annotation.Resource;
import jakarta.ejb.ActivationConfigProperty;
import jakarta.ejb.EJBException;
import jakarta.ejb.MessageDriven;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageListener;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import javax.sql.DataSource;
import org.jboss.ejb3.annotation.ResourceAdapter;

/** Ships orders. The container's transaction has the order, the row and the reply. */
@ResourceAdapter("jmsq")
@MessageDriven(
    activationConfig = {
      @ActivationConfigProperty(
          propertyName = "connectionFactory",
          propertyValue = "java:global/jmsq/ConnectionFactory"),
      @ActivationConfigProperty(
          propertyName = "destination",
          propertyValue = "java:global/jmsq/orders")
    })
public class Shipper implements MessageListener {
  @Resource(lookup = "java:/jms/jmsq")
  private ConnectionFactory factory;

  @Resource(lookup = "java:/jdbc/shop")
  private DataSource shop;

  @Override
  public void onMessage(Message order) {
    try (Connection jdbc = shop.getConnection();
        PreparedStatement insert = jdbc.prepareStatement("INSERT INTO shipments VALUES (?)");
        JMSContext jms = factory.createContext()) {
      String item = order.getBody(String.class);
      jms.createProducer().send(jms.createQueue("shipped"), item);
      insert.setString(1, item);
      insert.execute();
    } catch (JMSException | SQLException e) {
      throw new EJBException(e);
    }
  }
}
