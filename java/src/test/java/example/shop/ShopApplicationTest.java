package example.shop;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.sql.SQLException;
import java.util.List;
import java.util.Set;
import jmsq.ServerTest;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.springframework.boot.SpringApplication;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.dao.DataIntegrityViolationException;
import org.springframework.jms.core.JmsTemplate;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import org.springframework.transaction.support.TransactionTemplate;

/** The example, with more listeners than the application's pool has connections. */
class ShopApplicationTest extends ServerTest {
  private ConfigurableApplicationContext spring;
  private ShopApplication shop;

  @BeforeEach
  void start() throws SQLException {
    sql(
        """
        DROP TABLE IF EXISTS orders, shipments;
        CREATE TABLE orders (item text CHECK (item <> 'forbidden'));
        CREATE TABLE shipments (item text UNIQUE DEFERRABLE INITIALLY DEFERRED, xid xid8 DEFAULT pg_current_xact_id());
        SELECT jmsq.configure('orders', max_deliveries => 2)""");
    spring =
        closing(
            SpringApplication.run(
                ShopApplication.class,
                "--spring.datasource.url=" + url(),
                "--spring.datasource.hikari.maximum-pool-size=2",
                "--spring.datasource.hikari.auto-commit=false",
                "--spring.jms.listener.min-concurrency=4",
                "--spring.jms.listener.max-concurrency=4",
                "--spring.main.banner-mode=off"));
    shop = spring.getBean(ShopApplication.class);
  }

  @Test
  void aRowAndAMessageCommitOrVanishTogether() throws Exception {
    assertThrows(DataIntegrityViolationException.class, () -> shop.placeOrder("forbidden"));
    for (int i = 0; i < 40; i++) {
      shop.placeOrder("item " + i);
    }
    await("the shipments", () -> stored("orders", "all").isEmpty());
    assertEquals(Set.copyOf(sql("TABLE orders")), Set.copyOf(sql("TABLE shipments")));
    assertEquals(
        "40",
        value(
            "SELECT count(*) FROM shipments JOIN jmsq.browse('shipped') ON body = item AND producer_txid::text = xid::text"));
    assertEquals(0, backends("state = 'idle in transaction'"));
  }

  @Test
  void aListenerWhoseCommitFailsNeitherAcknowledgesNorReplies() throws Exception {
    sql("INSERT INTO shipments VALUES ('lamp')");
    shop.placeOrder("lamp");
    await("the dead letter", () -> stored("orders.DLQ", "ready").equals(List.of("lamp")));
    assertEquals(List.of(), stored("shipped", "all"));
  }

  @Test
  void aListenerThatHasLostItsMessageCommitsNothing() throws Exception {
    java.sql.Connection blocker = transaction();
    sql(blocker, "LOCK shipments");
    shop.placeOrder("lamp");
    await("the listener to block", () -> backends("wait_event_type = 'Lock'") == 1);
    sql("SELECT jmsq.pause('orders'), jmsq.reclaim('orders')");
    blocker.rollback();
    await("the listener to finish", () -> backends("state <> 'idle'") == 0);
    assertEquals(List.of(), sql("TABLE shipments"));
    assertEquals(List.of("lamp"), stored("orders", "all"));
  }

  @Test
  void aTemplateReceivesInTheTransactionAndSendsAfterIt() throws Exception {
    JmsTemplate jms = spring.getBean(JmsTemplate.class);
    TransactionTemplate transactions = spring.getBean(TransactionTemplate.class);
    enqueue("stays");
    transactions.executeWithoutResult(
        status -> {
          assertEquals("stays", jms.receiveAndConvert("work"));
          status.setRollbackOnly();
        });
    transactions.executeWithoutResult(
        status ->
            TransactionSynchronizationManager.registerSynchronization(
                new TransactionSynchronization() {
                  @Override
                  public void afterCommit() {
                    jms.convertAndSend("work", "after commit");
                  }

                  @Override
                  public void afterCompletion(int outcome) {
                    jms.convertAndSend("work", "after completion");
                  }
                }));
    assertEquals(List.of("stays", "after commit", "after completion"), stored("work", "ready"));
  }
}
