package jmsq;

import static org.junit.jupiter.api.Assertions.assertThrows;

import com.arjuna.ats.arjuna.common.arjPropertyManager;
import jakarta.transaction.RollbackException;
import jakarta.transaction.Status;
import jakarta.transaction.Transaction;
import jakarta.transaction.TransactionManager;
import javax.transaction.xa.XAResource;
import org.junit.jupiter.api.Test;

/** XA under Narayana, the manager of WildFly and Quarkus. */
public class NarayanaTest extends JtaCases {
  @Override
  TransactionManager start(XAResource messages, XAResource rows) {
    return narayana();
  }

  public static TransactionManager narayana() {
    System.setProperty("com.arjuna.ats.arjuna.objectstore.objectStoreDir", "target/narayana");
    arjPropertyManager.getCoordinatorEnvironmentBean().setTransactionStatusManagerEnable(false);
    return com.arjuna.ats.jta.TransactionManager.transactionManager();
  }

  /** Unlike Atomikos, it leaves the resources to its caller. */
  @Override
  void suspend() throws Exception {
    manager.getTransaction().delistResource(session.getXAResource(), XAResource.TMSUSPEND);
    super.suspend();
  }

  @Override
  void resume(Transaction transaction) throws Exception {
    super.resume(transaction);
    enlist(session.getXAResource());
  }

  @Override
  void awaitManagersTimeout() throws Exception {
    await("the reaper", () -> manager.getStatus() == Status.STATUS_ROLLEDBACK);
  }

  /** Atomikos refuses to enlist two at once. */
  @Test
  void twoSessionsWorkInOneBranch() throws Exception {
    payThroughTwoSessions(false);
  }

  /** Atomikos takes the JDBC driver's answer to the rollback for a heuristic outcome. */
  @Test
  void aDatabaseThatWillNotPrepareUndoesTheMessages() throws Exception {
    enqueue("pay");
    begin();
    send(session, receive());
    insert("pay", "pay");
    assertThrows(RollbackException.class, manager::commit);
    assertPaid(false);
  }
}
