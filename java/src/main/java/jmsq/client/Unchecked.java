package jmsq.client;

import jakarta.jms.IllegalStateException;
import jakarta.jms.IllegalStateRuntimeException;
import jakarta.jms.InvalidClientIDException;
import jakarta.jms.InvalidClientIDRuntimeException;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.InvalidDestinationRuntimeException;
import jakarta.jms.InvalidSelectorException;
import jakarta.jms.InvalidSelectorRuntimeException;
import jakarta.jms.JMSException;
import jakarta.jms.JMSRuntimeException;
import jakarta.jms.JMSSecurityException;
import jakarta.jms.JMSSecurityRuntimeException;
import jakarta.jms.MessageFormatException;
import jakarta.jms.MessageFormatRuntimeException;
import jakarta.jms.MessageNotWriteableException;
import jakarta.jms.MessageNotWriteableRuntimeException;
import jakarta.jms.ResourceAllocationException;
import jakarta.jms.ResourceAllocationRuntimeException;
import jakarta.jms.TransactionInProgressException;
import jakarta.jms.TransactionInProgressRuntimeException;
import jakarta.jms.TransactionRolledBackException;
import jakarta.jms.TransactionRolledBackRuntimeException;
import java.util.Map;

/** Calls the classic API for the simplified one, which has an unchecked twin of each exception. */
final class Unchecked {
  private static final Map<Class<?>, Twin> TWINS =
      Map.of(
          IllegalStateException.class, IllegalStateRuntimeException::new,
          InvalidClientIDException.class, InvalidClientIDRuntimeException::new,
          InvalidDestinationException.class, InvalidDestinationRuntimeException::new,
          InvalidSelectorException.class, InvalidSelectorRuntimeException::new,
          JMSSecurityException.class, JMSSecurityRuntimeException::new,
          MessageFormatException.class, MessageFormatRuntimeException::new,
          MessageNotWriteableException.class, MessageNotWriteableRuntimeException::new,
          ResourceAllocationException.class, ResourceAllocationRuntimeException::new,
          TransactionInProgressException.class, TransactionInProgressRuntimeException::new,
          TransactionRolledBackException.class, TransactionRolledBackRuntimeException::new);

  private interface Twin {
    JMSRuntimeException of(String message, String code, Throwable cause);
  }

  interface Call<T> {
    T call() throws JMSException;
  }

  interface Action {
    void run() throws JMSException;
  }

  private Unchecked() {}

  static <T> T get(Call<T> call) {
    try {
      return call.call();
    } catch (JMSException e) {
      throw TWINS
          .getOrDefault(e.getClass(), JMSRuntimeException::new)
          .of(e.getMessage(), e.getErrorCode(), e);
    }
  }

  static void run(Action action) {
    get(
        () -> {
          action.run();
          return null;
        });
  }
}
