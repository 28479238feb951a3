package jmsq.client;

import jakarta.jms.JMSException;
import java.util.Map;
import java.util.Objects;
import javax.transaction.xa.XAException;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;
import jmsq.sql.XaSql;

/**
 * A transaction manager's handle on one session, and on all the branches of its factory. Any thread
 * may call it, also after the session has closed.
 */
final class JmsqXAResource implements XAResource {
  private static final int DEFAULT_TIMEOUT_SECONDS = 300;

  private final JmsqSession session;
  private final Map<String, XaBranch> branches;
  private volatile Association current;
  private volatile int timeoutSeconds = DEFAULT_TIMEOUT_SECONDS;

  /** It is {@code cutOff} once another thread than the starter has ended it as failed. */
  private record Association(String id, XaBranch branch, Thread starter, boolean cutOff) {}

  JmsqXAResource(JmsqSession session) {
    this.session = session;
    this.branches = session.connection.provider.branches;
  }

  /**
   * The branch that the calling thread is working in, or null. A manager's timeout ends it from
   * another thread, unknown to the application. It then stays, so that the application's next call
   * fails, and does not take effect by itself.
   */
  XaBranch current() {
    Association now = current;
    return now == null || now.cutOff && now.starter != Thread.currentThread() ? null : now.branch;
  }

  /** Forgets a branch that has stayed only for that. Gives the one that goes on, or null. */
  XaBranch dropEnded() {
    Association now = current;
    if (now != null && (now.cutOff || branches.get(now.id) != now.branch)) {
      current = null;
    }
    return current();
  }

  @Override
  public void start(Xid xid, int flags) throws XAException {
    String id = Xids.idOf(xid);
    if (flags != TMNOFLAGS && flags != TMJOIN && flags != TMRESUME) {
      throw invalid("start takes TMNOFLAGS, TMJOIN or TMRESUME.");
    }
    if (dropEnded() != null) {
      throw XaErrors.misuse("The session is working in another branch. End or suspend that first.");
    }
    if (session.isClosed()) {
      throw XaErrors.of(XAException.XAER_RMFAIL, "The session is closed. Use a new one.");
    }
    XaBranch branch = flags == TMNOFLAGS ? begin(id) : find(id);
    branch.associate(this, flags == TMRESUME);
    current = new Association(id, branch, Thread.currentThread(), false);
    branch.adopt(session.holdings);
  }

  @Override
  public void end(Xid xid, int flags) throws XAException {
    String id = Xids.idOf(xid);
    if (flags != TMSUCCESS && flags != TMFAIL && flags != TMSUSPEND) {
      throw invalid("end takes TMSUCCESS, TMFAIL or TMSUSPEND.");
    }
    Association now = current;
    if (now != null && now.id.equals(id)) {
      boolean cutOff = flags == TMFAIL && now.starter != Thread.currentThread();
      current = cutOff ? new Association(id, now.branch, now.starter, true) : null;
    }
    find(id).dissociate(this, flags);
  }

  @Override
  public int prepare(Xid xid) throws XAException {
    String id = Xids.idOf(xid);
    XaBranch branch = find(id);
    try {
      if (branch.prepare()) {
        return XA_OK;
      }
      branches.remove(id);
      return XA_RDONLY;
    } catch (XAException e) {
      throw forgetIfOver(id, branch, e);
    }
  }

  @Override
  public void commit(Xid xid, boolean onePhase) throws XAException {
    String id = Xids.idOf(xid);
    XaBranch branch = onePhase ? find(id) : branches.get(id);
    if (onePhase) {
      try {
        branch.commitInOnePhase();
        branches.remove(id);
      } catch (XAException e) {
        throw forgetIfOver(id, branch, e);
      }
    } else if (branch != null && !branch.isPrepared()) {
      throw XaErrors.misuse("The branch is not prepared. Prepare it, or commit it in one phase.");
    } else {
      branches.remove(id);
      if (!finish(id, true)) {
        throw unknown();
      }
    }
  }

  @Override
  public void rollback(Xid xid) throws XAException {
    String id = Xids.idOf(xid);
    XaBranch branch = branches.remove(id);
    if (branch != null && branch.rollBackUnlessPrepared()) {
      return;
    }
    boolean wasOnServer = finish(id, false);
    if (branch != null) {
      branch.rollBack();
    } else if (!wasOnServer) {
      throw unknown();
    }
  }

  @Override
  public Xid[] recover(int flags) throws XAException {
    if ((flags & ~(TMSTARTRSCAN | TMENDRSCAN)) != 0) {
      throw invalid("recover takes TMSTARTRSCAN, TMENDRSCAN, both or TMNOFLAGS.");
    }
    if ((flags & TMSTARTRSCAN) == 0) {
      return new Xid[0];
    }
    try {
      return session.connection.links.alone(link -> XaSql.prepared(link, Xids.PREFIX)).stream()
          .map(Xids::read)
          .filter(Objects::nonNull)
          .toArray(Xid[]::new);
    } catch (JMSException e) {
      throw XaErrors.of(XAException.XAER_RMFAIL, e);
    }
  }

  @Override
  public void forget(Xid xid) throws XAException {
    Xids.idOf(xid);
    throw XaErrors.of(XAException.XAER_NOTA, "jmsq makes no heuristic decision to be forgotten.");
  }

  @Override
  public boolean isSameRM(XAResource other) {
    return other instanceof JmsqXAResource that
        && branches == that.branches
        && Objects.equals(session.connection.login.user, that.session.connection.login.user);
  }

  @Override
  public int getTransactionTimeout() {
    return timeoutSeconds;
  }

  @Override
  public boolean setTransactionTimeout(int seconds) throws XAException {
    if (seconds < 0) {
      throw invalid("A timeout cannot be negative. Use 0 for the default.");
    }
    timeoutSeconds = seconds == 0 ? DEFAULT_TIMEOUT_SECONDS : seconds;
    return true;
  }

  private XaBranch begin(String id) throws XAException {
    XaBranch branch = new XaBranch(id, session);
    if (branches.putIfAbsent(id, branch) != null) {
      throw XaErrors.of(XAException.XAER_DUPID, "The branch has begun. Use TMJOIN or TMRESUME.");
    }
    branch.limitTo(timeoutSeconds);
    return branch;
  }

  private XaBranch find(String id) throws XAException {
    XaBranch branch = branches.get(id);
    if (branch == null) {
      throw unknown();
    }
    return branch;
  }

  /** Whatever keeps a prepared transaction from ending, the manager must try again. */
  private boolean finish(String id, boolean commit) throws XAException {
    try {
      return session.connection.links.alone(link -> XaSql.finish(link, id, commit));
    } catch (JMSException e) {
      throw XaErrors.of(XAException.XAER_RMFAIL, e);
    }
  }

  private XAException forgetIfOver(String id, XaBranch branch, XAException error) {
    if (error.errorCode != XAException.XAER_PROTO && !branch.isPrepared()) {
      branches.remove(id);
    }
    return error;
  }

  private static XAException invalid(String message) {
    return XaErrors.of(XAException.XAER_INVAL, message);
  }

  private static XAException unknown() {
    return XaErrors.of(
        XAException.XAER_NOTA, "The branch has not begun on this factory, or is finished.");
  }
}
