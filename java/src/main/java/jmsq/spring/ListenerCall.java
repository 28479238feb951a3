package jmsq.spring;

import jakarta.jms.JMSException;
import java.util.function.Consumer;
import jmsq.message.Receipt;
import jmsq.message.Receipt.Outcome;
import org.aopalliance.intercept.MethodInterceptor;
import org.aopalliance.intercept.MethodInvocation;
import org.springframework.jms.support.JmsUtils;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/**
 * One call of a listener that asks for a transaction. It begins none. It waits inside the bean's
 * proxy for the one that Spring begins, so the manager, isolation, timeout and rollback rules are
 * the listener's own, and puts the reply and the acknowledgement into that.
 */
final class ListenerCall implements TransactionSynchronization {
  /** To be a proxy's innermost advice. It passes on all calls but a container's. */
  static final MethodInterceptor ADVICE = ListenerCall::intercept;

  private static final ThreadLocal<ListenerCall> CURRENT = new ThreadLocal<>();

  private final Receipt receipt;
  private final Class<?> beanClass;
  private final Consumer<Object> replier;
  private boolean inListener;
  private boolean delegated;
  private boolean committed;

  // Of the latest attempt. Advice outside the transaction may make several.
  private boolean returned;
  private boolean replied;
  private boolean acknowledges;

  /** The work of a listener or container. */
  interface Body {
    void run() throws JMSException;
  }

  /** The replier is null if a result's reply cannot be sent from inside the transaction. */
  ListenerCall(Receipt receipt, Class<?> beanClass, Consumer<Object> replier) {
    this.receipt = receipt;
    this.beanClass = beanClass;
    this.replier = replier;
  }

  /** Whether the calling thread's listener has had its reply sent. */
  static boolean hasReplied() {
    ListenerCall call = CURRENT.get();
    return call != null && call.replied;
  }

  /** Runs all that the container would, and then settles the message as its transaction ended. */
  void run(Body body) throws JMSException {
    ListenerCall outer = CURRENT.get();
    CURRENT.set(this);
    boolean threw = true;
    try {
      body.run();
      threw = false;
    } finally {
      if (outer == null) {
        CURRENT.remove();
      } else {
        CURRENT.set(outer);
      }
      if (delegated) {
        receipt.resolve(outcome(threw));
      }
    }
  }

  /** Has the thread's transaction acknowledge the message, if it is on jmsq's DataSource. */
  boolean enlist() throws JMSException {
    acknowledges = !committed && receipt.delegate();
    if (acknowledges) {
      delegated = true;
      TransactionSynchronizationManager.registerSynchronization(this);
    }
    return acknowledges;
  }

  /** An exception that other advice has dealt with, as a recovery method does, is no failure. */
  private Outcome outcome(boolean threw) {
    if (committed) {
      return Outcome.COMMITTED;
    }
    return threw || acknowledges && (returned || beanClass == null)
        ? Outcome.FAILED
        : Outcome.UNDECIDED;
  }

  private static Object intercept(MethodInvocation invocation) throws Throwable {
    ListenerCall call = CURRENT.get();
    if (call == null
        || call.inListener
        || call.beanClass == null
        || !call.beanClass.isInstance(invocation.getThis())) {
      return invocation.proceed();
    }
    call.inListener = true;
    try {
      return call.attempt(invocation);
    } finally {
      call.inListener = false;
    }
  }

  private Object attempt(MethodInvocation invocation) throws Throwable {
    returned = false;
    replied = false;
    boolean enlisted = enlist();
    Object result = invocation.proceed();
    returned = true;
    if (enlisted && result != null) {
      if (replier == null) {
        acknowledges = false; // the session then commits both, so that neither is lost
      } else {
        replier.accept(result);
        replied = true;
      }
    }
    return result;
  }

  /** Last, so that it fails if the listener has swallowed an error that aborted the transaction. */
  @Override
  public void beforeCommit(boolean readOnly) {
    try {
      if (acknowledges) {
        receipt.acknowledgeInTransaction();
      }
    } catch (JMSException e) {
      throw JmsUtils.convertJmsAccessException(e);
    }
  }

  @Override
  public void afterCompletion(int status) {
    committed |= acknowledges && status == STATUS_COMMITTED;
  }
}
