package example;

import io.quarkus.logging.Log;
import io.quarkus.runtime.QuarkusApplication;
import io.quarkus.runtime.annotations.QuarkusMain;
import jakarta.inject.Inject;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.JMSConsumer;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.transaction.Transactional;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import javax.sql.DataSource;

/** Ships orders, one in each transaction. */
@QuarkusMain
public class Shop implements QuarkusApplication {
  @Inject ConnectionFactory factory;
  @Inject DataSource shop;

  @Override
  public int run(String... arguments) throws InterruptedException {
    while (true) {
      try {
        shipNext();
      } catch (Exception e) {
        Log.warn("Could not ship an order", e);
        Thread.sleep(1000);
      }
    }
  }

  @Transactional(rollbackOn = Exception.class)
  void shipNext() throws JMSException, SQLException {
    try (JMSContext jms = factory.createContext();
        JMSConsumer orders = jms.createConsumer(jms.createQueue("orders"))) {
      Message order = orders.receive(5000);
      if (order != null) {
        String item = order.getBody(String.class);
        jms.createProducer().send(jms.createQueue("shipped"), item);
        insertShipment(item);
      }
    }
  }

  private void insertShipment(String item) throws SQLException {
    try (Connection jdbc = shop.getConnection();
        PreparedStatement insert = jdbc.prepareStatement("INSERT INTO shipments VALUES (?)")) {
      insert.setString(1, item);
      insert.execute();
    }
  }
}
