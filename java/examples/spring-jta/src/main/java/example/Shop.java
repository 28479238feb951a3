package example;

import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jms.annotation.JmsListener;
import org.springframework.jms.core.JmsTemplate;
import org.springframework.transaction.annotation.Transactional;

/** Ships orders. Its messages are in one database, and its rows in another. */
@SpringBootApplication
public class Shop {
  private final JdbcTemplate jdbc;
  private final JmsTemplate jms;
  private final Audit audit;

  Shop(JdbcTemplate jdbc, JmsTemplate jms, Audit audit) {
    this.jdbc = jdbc;
    this.jms = jms;
    this.audit = audit;
  }

  public static void main(String[] arguments) {
    SpringApplication.run(Shop.class, arguments);
  }

  @JmsListener(destination = "orders")
  @Transactional
  public void ship(String item) {
    audit.note(item);
    jdbc.update("INSERT INTO shipments (item) VALUES (?)", item);
    jms.convertAndSend("shipped", item);
  }
}
