package example.field;

import java.util.concurrent.CyclicBarrier;
import org.springframework.context.ApplicationEventPublisher;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jms.core.JmsTemplate;
import org.springframework.transaction.annotation.Isolation;
import org.springframework.transaction.annotation.Propagation;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.transaction.event.TransactionalEventListener;

/** What the listeners and the test call. A row's entry says what its writer saw. */
public class Services {
  private final JdbcTemplate jdbc;
  private final JmsTemplate jms;
  private final ApplicationEventPublisher events;

  /** Its message is to go out after the commit. */
  public record Placed(String queue, CyclicBarrier poolIsFull) {}

  Services(JdbcTemplate jdbc, JmsTemplate jms, ApplicationEventPublisher events) {
    this.jdbc = jdbc;
    this.jms = jms;
    this.events = events;
  }

  public void save(String entry) {
    jdbc.update("INSERT INTO ledger VALUES (?)", entry);
  }

  public String isolation() {
    return jdbc.queryForObject("SHOW transaction_isolation", String.class);
  }

  @Transactional(transactionManager = "database", isolation = Isolation.SERIALIZABLE)
  public void saveIsolation() {
    save(isolation());
  }

  @Transactional(transactionManager = "database", propagation = Propagation.REQUIRES_NEW)
  public void saveApart(String entry) {
    save(entry);
  }

  @Transactional("database")
  public void place(Placed event) {
    save("placed");
    events.publishEvent(event);
  }

  @TransactionalEventListener
  public void announce(Placed event) throws Exception {
    event.poolIsFull.await();
    jms.convertAndSend(event.queue, "announced");
  }

  @Transactional(transactionManager = "database", readOnly = true)
  public void report(Placed event) throws Exception {
    isolation();
    announce(event);
  }

  @Transactional("database")
  public void saveAndSend(String queue) {
    save("saved");
    jms.convertAndSend(queue, "sent");
  }
}
