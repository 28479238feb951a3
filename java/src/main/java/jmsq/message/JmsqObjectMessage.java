package jmsq.message;

import jakarta.jms.JMSException;
import jakarta.jms.MessageFormatException;
import jakarta.jms.ObjectMessage;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.ObjectInputFilter;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.io.ObjectStreamClass;
import java.io.Serializable;
import jmsq.sql.Errors;

/** A serialised Java object, stored as bytea. For one thread at a time. */
public final class JmsqObjectMessage extends JmsqMessage implements ObjectMessage {
  private byte[] serialized;
  private AllowList allowList; // null if this process wrote the bytes

  public JmsqObjectMessage() {}

  JmsqObjectMessage(byte[] serialized, AllowList allowList) {
    this.serialized = serialized;
    this.allowList = allowList;
  }

  byte[] serialized() {
    return serialized;
  }

  @Override
  Object body() throws JMSException {
    return getObject();
  }

  @Override
  public void clearBody() {
    super.clearBody();
    serialized = null;
  }

  @Override
  public void setObject(Serializable object) throws JMSException {
    checkWritable();
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (ObjectOutputStream out = new ObjectOutputStream(bytes)) {
      out.writeObject(object);
    } catch (IOException e) {
      throw Errors.causedBy(new MessageFormatException("The object cannot be serialised: " + e), e);
    }
    serialized = object == null ? null : bytes.toByteArray();
    allowList = null;
  }

  @Override
  public Serializable getObject() throws JMSException {
    if (serialized == null) {
      return null;
    }
    AllowList.Check check = allowList == null ? null : allowList.check(serialized.length);
    try (ObjectInputStream in = new ApplicationObjects(serialized)) {
      if (check != null) {
        ObjectInputFilter processWide = in.getObjectInputFilter();
        in.setObjectInputFilter(
            processWide == null ? check : ObjectInputFilter.merge(check, processWide));
      }
      return (Serializable) in.readObject();
    } catch (IOException | ClassNotFoundException | RuntimeException e) {
      String reason = check != null && check.refusal() != null ? check.refusal() : e.toString();
      throw Errors.causedBy(
          new MessageFormatException("The object cannot be deserialised: " + reason), e);
    }
  }

  /** Finds classes as the application does, whose class loader may be below the provider's. */
  private static final class ApplicationObjects extends ObjectInputStream {
    ApplicationObjects(byte[] bytes) throws IOException {
      super(new ByteArrayInputStream(bytes));
    }

    @Override
    protected Class<?> resolveClass(ObjectStreamClass described)
        throws IOException, ClassNotFoundException {
      try {
        return Class.forName(
            described.getName(), false, Thread.currentThread().getContextClassLoader());
      } catch (ClassNotFoundException e) {
        return super.resolveClass(described);
      }
    }
  }
}
