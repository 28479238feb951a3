package example;

import javax.jms.JMSException;
import javax.jms.TextMessage;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jms.annotation.JmsListener;
import org.springframework.messaging.handler.annotation.SendTo;
import org.springframework.transaction.annotation.Transactional;

/** A Spring Boot 2.7 application that ships orders, with a JTA manager or without. */
@SpringBootApplication
public class Shop {
  private final JdbcTemplate jdbc;

  Shop(JdbcTemplate jdbc) {
    this.jdbc = jdbc;
  }

  public static void main(String[] arguments) {
    SpringApplication.run(Shop.class, arguments);
  }

  @JmsListener(destination = "orders")
  @SendTo("shipped")
  @Transactional
  public String ship(TextMessage order) throws JMSException {
    jdbc.update("INSERT INTO shipments (item) VALUES (?)", order.getText());
    return order.getText();
  }
}
