package example.field;

import com.zaxxer.hikari.HikariDataSource;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.Session;
import java.io.IOException;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import org.springframework.dao.DuplicateKeyException;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jms.annotation.JmsListener;
import org.springframework.jms.core.JmsTemplate;
import org.springframework.messaging.handler.annotation.SendTo;
import org.springframework.retry.annotation.Backoff;
import org.springframework.retry.annotation.Retryable;
import org.springframework.transaction.annotation.Isolation;
import org.springframework.transaction.annotation.Propagation;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.transaction.interceptor.TransactionAspectSupport;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/** Listeners as applications write them. Each has a queue of its own name. */
public class Listeners {
  static final Map<String, AtomicInteger> CALLS = new ConcurrentHashMap<>();
  static final Semaphore REQUESTER_GONE = new Semaphore(0);

  /** Is told the queue, just after a listener's transaction has committed. */
  static volatile Consumer<String> afterCommit = queue -> {};

  private final Services services;
  private final JdbcTemplate jdbc;
  private final JmsTemplate jms;
  private final CyclicBarrier allBusy;
  private final CyclicBarrier twelveBusy = new CyclicBarrier(12);
  private final AtomicInteger connectionsInUse = new AtomicInteger();

  Listeners(Services services, JdbcTemplate jdbc, JmsTemplate jms, HikariDataSource pool) {
    this.services = services;
    this.jdbc = jdbc;
    this.jms = jms;
    allBusy =
        new CyclicBarrier(
            12, () -> connectionsInUse.set(pool.getHikariPoolMXBean().getActiveConnections()));
  }

  private static int call(String queue) {
    return CALLS.computeIfAbsent(queue, name -> new AtomicInteger()).incrementAndGet();
  }

  private String work(String queue) {
    TransactionSynchronizationManager.registerSynchronization(
        new TransactionSynchronization() {
          @Override
          public void afterCommit() {
            afterCommit.accept(queue);
          }
        });
    call(queue);
    services.save("done");
    return "reply";
  }

  @JmsListener(destination = "annotated")
  @SendTo("replies")
  @Transactional("database")
  public int annotated(String body) {
    return work("annotated").length();
  }

  @JmsListener(destination = "simple", containerFactory = "simple")
  @SendTo("replies")
  @Transactional("database")
  public String simple(String body) {
    return work("simple");
  }

  @JmsListener(destination = "wrapped", containerFactory = "wrapped")
  @SendTo("replies")
  @Transactional("database")
  public String wrapped(String body) {
    return work("wrapped");
  }

  @JmsListener(destination = "managed", containerFactory = "managed", id = "managed")
  @SendTo("replies")
  public String managed(String body) {
    return work("managed");
  }

  @JmsListener(destination = "requiresNew")
  @SendTo("replies")
  @Transactional(transactionManager = "database", propagation = Propagation.REQUIRES_NEW)
  public String requiresNew(String body) {
    return work("requiresNew");
  }

  @JmsListener(destination = "commits")
  @Transactional("database")
  public void commits(String body, Session session) throws JMSException {
    work("commits");
    session.commit();
  }

  @JmsListener(destination = "retried")
  @SendTo("replies")
  @Retryable(backoff = @Backoff(1))
  @Transactional("database")
  public String retried(String body) {
    services.save("done");
    if (call("retried") == 1) {
      throw new IllegalStateException("expected by the test");
    }
    return "reply";
  }

  @JmsListener(destination = "serializable")
  @Transactional(transactionManager = "database", isolation = Isolation.SERIALIZABLE)
  public void serializable(String body) {
    call("serializable");
    services.save(services.isolation());
  }

  @JmsListener(destination = "timesOut")
  @Transactional(transactionManager = "database", timeout = 1)
  public void timesOut(String body) {
    call("timesOut");
    jdbc.execute("SELECT pg_sleep(60)");
    services.save("in time");
  }

  @JmsListener(destination = "callsService")
  public void callsService(String body) {
    call("callsService");
    services.saveIsolation();
  }

  @JmsListener(destination = "catches")
  public void catches(String body) {
    call("catches");
    try {
      jdbc.execute(
          "CREATE TEMP TABLE once AS SELECT 1 n FROM generate_series(1, 2); CREATE UNIQUE INDEX ON once (n)");
    } catch (DuplicateKeyException e) {
      // Spring Batch refuses to start a job if this is true.
      services.save("transaction " + TransactionSynchronizationManager.isActualTransactionActive());
    }
  }

  @JmsListener(destination = "asks")
  public void asks(String body) throws JMSException {
    call("asks");
    services.save(
        jms.sendAndReceive("echo", session -> session.createTextMessage("hi"))
            .getBody(String.class));
  }

  @JmsListener(destination = "echo")
  public String echo(String body) {
    return body + "!";
  }

  @JmsListener(destination = "audits")
  public void audits(String body) {
    services.save("audited");
    call("audits");
    throw new IllegalStateException("expected by the test");
  }

  @JmsListener(destination = "slow", concurrency = "12-12")
  public void slow(String body) throws Exception {
    call("slow");
    if (allBusy.await() == 0) {
      services.save(connectionsInUse + " in use");
    }
    twelveBusy.await();
    services.saveApart("apart");
  }

  @JmsListener(destination = "late")
  @Transactional("database")
  public String late(Message request) throws InterruptedException {
    REQUESTER_GONE.acquire();
    REQUESTER_GONE.release();
    return work("late");
  }

  @JmsListener(destination = "latePlain")
  public String latePlain(Message request) throws InterruptedException {
    REQUESTER_GONE.acquire();
    REQUESTER_GONE.release();
    call("latePlain");
    services.save("done");
    return "reply";
  }

  @JmsListener(destination = "rollsBack", containerFactory = "simple")
  @Transactional("database")
  public void rollsBack(String body) {
    services.save("done");
    if (call("rollsBack") == 1) {
      TransactionAspectSupport.currentTransactionStatus().setRollbackOnly();
    }
  }

  @JmsListener(destination = "checked")
  @Transactional("database")
  public void checked(String body) throws IOException {
    services.save("done");
    if (call("checked") == 1) {
      throw new IOException("expected by the test; by Spring's rules it commits");
    }
  }
}
