package example.shop;

import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jms.annotation.JmsListener;
import org.springframework.jms.core.JmsTemplate;
import org.springframework.messaging.handler.annotation.SendTo;
import org.springframework.transaction.annotation.Transactional;

/**
 * A Spring Boot application on jmsq. Nothing in it names the provider: that needs only to be on the
 * class path, and spring.datasource.url to be set.
 */
@SpringBootApplication
public class ShopApplication {
  private final JdbcTemplate jdbc;
  private final JmsTemplate jms;

  ShopApplication(JdbcTemplate jdbc, JmsTemplate jms) {
    this.jdbc = jdbc;
    this.jms = jms;
  }

  public static void main(String[] arguments) {
    SpringApplication.run(ShopApplication.class, arguments);
  }

  /** The message exists if and only if the row does. */
  @Transactional
  public void placeOrder(String item) {
    jms.convertAndSend("orders", item);
    jdbc.update("INSERT INTO orders (item) VALUES (?)", item);
  }

  /** The row, the reply and the acknowledgement commit together, so each order ships once. */
  @JmsListener(destination = "orders")
  @SendTo("shipped")
  @Transactional
  public String ship(String item) {
    jdbc.update("INSERT INTO shipments (item) VALUES (?)", item);
    return item;
  }
}
